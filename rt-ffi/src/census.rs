//! The runtimes that C has made and that have not ended, and what `fork` means for them.
//!
//! Tasks and ops name their runtime by its id and look it up here only when they must block, so that
//! they hold no count on it.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{PoisonError, RwLock};

use rt_task::{PerProcess, generation};

use crate::api::runtime::Runtime;
use crate::block::Shared;

/// The low half counts the runtimes that may have threads, which includes those that are being built.
/// The high half is the [`generation`] of the process that made them.
static ALIVE: AtomicU64 = AtomicU64::new(0);

/// Oldest first. Every wait takes this lock, even with no runtime alive, so a child needs its own.
fn listed() -> &'static RwLock<Vec<Shared<Runtime>>> {
    static LISTED: PerProcess<RwLock<Vec<Shared<Runtime>>>> = PerProcess::new();
    LISTED.get_or_init(RwLock::default)
}

/// Whether this process is the child of one that had a runtime. Any lock of ours may then be held by a
/// thread that it lacks, and every descriptor is shared with the parent, so nothing may be touched.
#[inline(always)]
pub(crate) fn is_forked() -> bool {
    let alive = ALIVE.load(Relaxed);
    (alive >> 32) as u32 != generation() && alive as u32 != 0
}

/// Counts one runtime as alive until it is dropped.
pub(crate) struct Alive(());

impl Alive {
    pub(crate) fn new() -> Self {
        let counted = |alive: u64| u64::from(generation()) << 32 | u64::from(alive as u32 + 1);
        // Unmodelled: a `fork` that copies any lock that the runtime takes must copy this too.
        _ = ALIVE.fetch_update(Acquire, Relaxed, |alive| Some(counted(alive)));
        Self(())
    }

    /// Keeps `runtime` until [`retire`].
    pub(crate) fn list(self, runtime: Shared<Runtime>) {
        listed().write().unwrap_or_else(PoisonError::into_inner).push(runtime);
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
    let mut listed = listed().write().unwrap_or_else(PoisonError::into_inner);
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
    let _listed = listed().write().unwrap_or_else(PoisonError::into_inner);
    change();
}

/// Like [`find`], but runs `run`, which must be brief, before any runtime can begin to shut down.
pub(crate) fn with<R>(
    wanted: impl Fn(&Runtime) -> bool,
    run: impl FnOnce(&Shared<Runtime>) -> R,
) -> Option<R> {
    let listed = listed().read().unwrap_or_else(PoisonError::into_inner);
    listed.iter().rev().find(|runtime| wanted(runtime)).map(run)
}
