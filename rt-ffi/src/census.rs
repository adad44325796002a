//! The runtimes that C has made and that have not ended, and what `fork` means for them.
//!
//! Tasks and ops name their runtime by its id and look it up here only when they must block, so that
//! they hold no count on it.

#![forbid(unsafe_code)]

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{PoisonError, RwLock};

use crate::api::runtime::Runtime;
use crate::block::Shared;
use crate::sys;

/// Oldest first.
static LISTED: RwLock<Vec<Shared<Runtime>>> = RwLock::new(Vec::new());
/// Runtimes that may have threads, which includes those that are being built.
static ALIVE: AtomicUsize = AtomicUsize::new(0);
/// This process is the child of one that had a runtime. Any lock of ours may be held by a thread
/// that it lacks, and every descriptor is shared with the parent, so nothing may be touched.
static FORKED: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

extern "C" fn in_child() {
    if ALIVE.load(Relaxed) != 0 || LISTED.try_write().is_err() {
        FORKED.store(true, Relaxed);
    }
}

/// Counts one runtime as alive until it is dropped.
pub(crate) struct Alive(());

impl Alive {
    pub(crate) fn new() -> io::Result<Self> {
        // A `Once` would hang a child forked half-way through it, and a second handler is harmless.
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.load(Relaxed) {
            sys::on_fork(in_child)?;
            WATCHING.store(true, Relaxed);
        }
        // Unmodelled: a `fork` that copies any lock that the runtime takes must copy this too.
        ALIVE.fetch_add(1, Acquire);
        Ok(Self(()))
    }

    /// Keeps `runtime` until [`retire`].
    pub(crate) fn list(self, runtime: Shared<Runtime>) {
        LISTED.write().unwrap_or_else(PoisonError::into_inner).push(runtime);
        std::mem::forget(self);
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        // Unmodelled: a `fork` that copies this must copy the release of the runtime's locks too.
        ALIVE.fetch_sub(1, Release);
    }
}

/// Lets go of a runtime whose threads have all ended.
pub(crate) fn retire(runtime: Shared<Runtime>) {
    let _alive = Alive(());
    let mut listed = LISTED.write().unwrap_or_else(PoisonError::into_inner);
    listed.retain(|other| other.as_ptr() != runtime.as_ptr());
    drop(listed);
    drop(runtime);
}

/// The newest runtime that `wanted` accepts.
pub(crate) fn find(wanted: impl Fn(&Runtime) -> bool) -> Option<Shared<Runtime>> {
    with(wanted, Shared::clone)
}

/// Runs `change` while no call of [`with`] is in progress.
pub(crate) fn exclusively(change: impl FnOnce()) {
    let _listed = LISTED.write().unwrap_or_else(PoisonError::into_inner);
    change();
}

/// Like [`find`], but runs `run`, which must be brief, before any runtime can begin to shut down.
pub(crate) fn with<R>(
    wanted: impl Fn(&Runtime) -> bool,
    run: impl FnOnce(&Shared<Runtime>) -> R,
) -> Option<R> {
    let listed = LISTED.read().unwrap_or_else(PoisonError::into_inner);
    listed.iter().rev().find(|runtime| wanted(runtime)).map(run)
}
