//! The poller under loom: a wake that is kept until a wait takes it, and an alarm that never rings.

use std::io;
use std::time::Instant;

use rt_task::loom::{Condvar, Mutex};

use super::source::Sources;
use super::{EventLimits, Wait};

#[derive(Default)]
pub(crate) struct Poller {
    woken: Mutex<bool>,
    stirred: Condvar,
    pub(crate) sources: Sources,
}

impl Poller {
    pub(crate) fn new(_: EventLimits) -> Self {
        Self::default()
    }

    pub(crate) fn open(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn is_open(&self) -> bool {
        true
    }

    pub(crate) fn open_or_nap(&self) {}

    pub(super) fn open_io(&self) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn wake(&self) {
        *self.woken.lock() = true;
        self.stirred.notify_one();
    }

    pub(crate) fn share_with_host(&self) -> io::Result<std::os::fd::OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn wake_host(&self) {}

    pub(crate) fn serve(&self, wait: Wait) {
        let mut woken = self.woken.lock();
        while wait == Wait::Yes && !*woken {
            self.stirred.wait(&mut woken);
        }
        *woken &= wait == Wait::AsGuest;
    }

    pub(crate) fn forget_deadline(&self) {}

    pub(crate) fn set_alarm(&self, _: Option<Instant>, _: impl FnOnce() -> bool) {}

    pub(crate) fn ring_by(&self, _: Instant) {}

    pub(crate) fn update_watch(&self, _: impl FnOnce() -> bool) {}

    pub(crate) fn put_off_round(&self, _: Instant) {}

    pub(crate) fn close(&self) {}
}
