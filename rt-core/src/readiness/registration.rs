//! A descriptor's place in a poller.

#![forbid(unsafe_code)]

use std::os::fd::RawFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{io, mem};

use mio::Token;
use parking_lot::Mutex;

use crate::handle::Handle;
use crate::reactor::{Condition, Interest, Place, Poller, Ready, Report, State, shutdown_error};
use crate::worker;

/// After this many waits a descriptor is no passing one, and is worth a system call to adjust.
const SETTLING_WAITS: u8 = 32;

pub(super) struct Registration {
    pub(super) runtime: Handle,
    pub(super) state: Arc<State>,
    fd: RawFd,
    interest: Interest,
    poller: usize,
    token: Token,
    usage: Mutex<Usage>,
}

// No code of the caller's runs while any part of a registration is half changed.
impl UnwindSafe for Registration {}
impl RefUnwindSafe for Registration {}

struct Usage {
    /// The events that the poller is asked for.
    watched: Interest,
    waits: u8,
    /// Whether a task has been put off since shutdown.
    refused: bool,
}

impl Registration {
    pub(super) fn new(
        runtime: &Handle,
        fd: RawFd,
        interest: Interest,
        state: State,
    ) -> io::Result<Self> {
        let (state, reactor) = (Arc::new(state), &runtime.scheduler.reactor);
        let poller = reactor.poller_for(fd)?;
        let token = reactor.poller(poller).add(fd, interest, &state)?;
        let usage = Mutex::new(Usage { watched: interest, waits: 0, refused: false });
        Ok(Self { runtime: runtime.clone(), state, fd, interest, poller, token, usage })
    }

    /// Waits until `condition` is met, keeping the waker at `place`.
    #[inline]
    pub(super) fn poll(
        &self,
        cx: &Context<'_>,
        condition: Condition,
        place: &mut Place,
    ) -> Poll<io::Result<Report>> {
        loop {
            let report = self.state.report(condition);
            if report.is_shut_down() {
                return self.refuse(cx);
            }
            if report.is_met() {
                return Poll::Ready(Ok(report));
            }
            if self.state.wait(condition, place, cx.waker()) {
                self.settle();
                return Poll::Pending;
            }
        }
    }

    #[cold]
    fn refuse(&self, cx: &Context<'_>) -> Poll<io::Result<Report>> {
        // A task is about to be dropped, and an error would only be noise. If it asks again, the
        // worker is not going to stop: another executor is blocking inside the task.
        let in_task = worker::index_in(&self.runtime.scheduler).is_some();
        if in_task && !mem::replace(&mut self.usage.lock().refused, true) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Err(shutdown_error()))
    }

    /// Forgets what `report` said, but for `keep`, and returns it without that.
    #[inline]
    pub(super) fn clear(&self, report: Report, keep: Ready) -> Report {
        let left = self.state.clear(report, keep);
        if report.concerns_writing() {
            self.watch_writes(&mut self.usage.lock());
        }
        left
    }

    /// Called as a task begins to wait. It adjusts the registration to how the descriptor is used.
    fn settle(&self) {
        let mut usage = self.usage.lock();
        usage.waits = usage.waits.saturating_add(1);
        if usage.waits == SETTLING_WAITS {
            self.watch_writes(&mut usage);
        }
    }

    /// Asks for write events only while they would be news. A Unix or UDP socket otherwise gets one
    /// for every message that it sends.
    fn watch_writes(&self, usage: &mut Usage) {
        let wanted = self.state.still_to_watch(self.interest);
        if wanted != usage.watched {
            self.poller().change(self.fd, self.token, wanted);
            usage.watched = wanted;
        }
    }

    fn poller(&self) -> &Poller {
        self.runtime.scheduler.reactor.poller(self.poller)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.poller().remove(self.fd, self.token);
    }
}
