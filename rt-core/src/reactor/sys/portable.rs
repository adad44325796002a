//! The wait set on other Unix systems: `poll`, with a socket for the bell and a timeout for the alarm.

#![forbid(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use parking_lot::Mutex;
use rt_task::clock::{self, Nanos};

use super::poll::readable;
use crate::reactor::{MAX_POLLERS, PollerSet};

/// Each event would wake every thread that waited here.
pub(crate) const LISTENERS: u64 = 1;

pub(in crate::reactor) struct WaitSet {
    /// The end that rings, and the end that hears.
    bell: (UnixStream, UnixStream),
    alarm: Mutex<Option<Nanos>>,
    /// Each poller's descriptor, or -1.
    pollers: Mutex<[RawFd; MAX_POLLERS]>,
}

impl WaitSet {
    pub(in crate::reactor) fn new(_workers: usize) -> io::Result<Self> {
        let bell = UnixStream::pair()?;
        bell.0.set_nonblocking(true).and(bell.1.set_nonblocking(true))?;
        Ok(Self { bell, alarm: Mutex::new(None), pollers: Mutex::new([-1; _]) })
    }

    pub(in crate::reactor) fn descriptor(&self) -> io::Result<OwnedFd> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "only on Linux can another loop host a runtime",
        ))
    }

    pub(in crate::reactor) fn add(
        &self,
        poller: usize,
        fd: RawFd,
        has_listeners: bool,
    ) -> io::Result<()> {
        self.pollers.lock()[poller] = fd;
        if has_listeners {
            self.ring();
        }
        Ok(())
    }

    /// Pollers are always armed.
    pub(in crate::reactor) fn arm(&self, _poller: usize) {}

    pub(in crate::reactor) fn ring(&self) {
        // If the socket is full, it is readable already.
        _ = (&self.bell.0).write(&[0]);
    }

    /// A listener has to be woken to learn of an earlier time.
    pub(in crate::reactor) fn set_alarm(&self, time: Option<Nanos>) {
        let before = std::mem::replace(&mut *self.alarm.lock(), time);
        if time.is_some_and(|time| before.is_none_or(|before| time < before)) {
            self.ring();
        }
    }

    pub(in crate::reactor) fn wait(&self, block: bool) -> PollerSet {
        let left = |time: Nanos| time.saturating_sub(clock::exact()).div_ceil(1_000_000);
        let millis = self.alarm.lock().map_or(-1, |time| left(time).try_into().unwrap_or(i32::MAX));
        let mut descriptors = [self.bell.1.as_raw_fd(); MAX_POLLERS + 1];
        descriptors[1..].copy_from_slice(&*self.pollers.lock());
        let [rung, pollers @ ..] = readable(descriptors, if block { millis } else { 0 });
        if rung {
            _ = (&self.bell.1).read(&mut [0; 64]);
        }
        pollers.into_iter().rfold(0, |set, has_events| set << 1 | PollerSet::from(has_events))
    }
}
