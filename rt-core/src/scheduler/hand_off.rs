//! Whether a thread is on its way to take up a worker.

#![forbid(unsafe_code)]

use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::{Acquire, Release};

/// Keeps a run of short `block_in_place` calls from starting a thread each.
#[derive(Default)]
pub(crate) struct HandOff(AtomicBool);

impl HandOff {
    /// After releasing the worker. Returns false if a thread is on its way, and will see the release.
    pub(crate) fn request(&self) -> bool {
        !self.0.swap(true, Release)
    }

    /// Before trying to claim the worker.
    pub(crate) fn arrive(&self) {
        self.0.swap(false, Acquire);
    }
}
