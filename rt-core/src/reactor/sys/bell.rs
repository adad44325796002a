//! The wait set under loom and on WebAssembly: a bell whose rings merge until one wait takes them, as
//! an eventfd's edges do, and an alarm that never rings.

use std::io;

use rt_task::clock::Nanos;
use rt_task::loom::{Condvar, Mutex};

use super::Selector;
use crate::reactor::{EventLimits, PollerSet};

pub(in crate::reactor) const MAX_POLLERS: usize = 1;
pub(crate) const LISTENERS: u64 = 2;

pub(in crate::reactor) struct WaitSet {
    rung: Mutex<bool>,
    changed: Condvar,
    limits: EventLimits,
}

impl WaitSet {
    pub(in crate::reactor) fn new(_: usize, limits: EventLimits) -> io::Result<Self> {
        Ok(Self { rung: Mutex::new(false), changed: Condvar::new(), limits })
    }

    #[cfg(unix)]
    pub(in crate::reactor) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(in crate::reactor) fn open_selector(&self, _: usize, _: bool) -> io::Result<Selector> {
        Selector::new(self.limits)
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
