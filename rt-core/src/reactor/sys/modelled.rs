//! The wait set under loom: a bell whose rings merge until one wait takes them, as an eventfd's
//! edges do, and an alarm that never rings.

use std::io;
use std::os::fd::{OwnedFd, RawFd};

use rt_task::clock::Nanos;
use rt_task::loom::{Condvar, Mutex};

use crate::reactor::PollerSet;

pub(crate) const LISTENERS: u64 = 2;

#[derive(Default)]
pub(in crate::reactor) struct WaitSet {
    rung: Mutex<bool>,
    changed: Condvar,
}

impl WaitSet {
    pub(in crate::reactor) fn new(_: usize) -> io::Result<Self> {
        Ok(Self::default())
    }

    pub(in crate::reactor) fn descriptor(&self) -> io::Result<OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(in crate::reactor) fn add(&self, _: usize, _: RawFd, _: bool) -> io::Result<()> {
        Ok(())
    }

    pub(in crate::reactor) fn arm(&self, _: usize) {}

    pub(in crate::reactor) fn ring(&self) {
        *self.rung.lock() = true;
        self.changed.notify_one();
    }

    pub(in crate::reactor) fn set_alarm(&self, _: Option<Nanos>) {}

    pub(in crate::reactor) fn wait(&self, block: bool) -> PollerSet {
        let mut rung = self.rung.lock();
        while !std::mem::take(&mut *rung) && block {
            self.changed.wait(&mut rung);
        }
        0
    }
}
