//! The runtimes that C has made and whose threads have not all ended.
//!
//! Tasks and ops name their runtime by its id, and look it up here only when they must block, so
//! that they hold no reference to it.

use std::sync::{PoisonError, RwLock};

use rt_task::PerProcess;

use super::Runtime;
use crate::boundary::fork::LiveRuntime;
use crate::memory::block::CachedArc;

/// Oldest first.
type Runtimes = Vec<(CachedArc<Runtime>, LiveRuntime)>;

/// Every wait takes this lock, even with no runtime alive, so a child needs its own.
fn listed() -> &'static RwLock<Runtimes> {
    static LISTED: PerProcess<RwLock<Runtimes>> = PerProcess::new();
    LISTED.get_or_init(RwLock::default)
}

/// Keeps `runtime` until [`remove`].
pub(crate) fn insert(runtime: CachedArc<Runtime>, alive: LiveRuntime) {
    listed().write().unwrap_or_else(PoisonError::into_inner).push((runtime, alive));
}

/// Lets go of a runtime whose threads have all ended.
pub(crate) fn remove(runtime: CachedArc<Runtime>) {
    let mut listed = listed().write().unwrap_or_else(PoisonError::into_inner);
    let at = listed.iter().position(|(other, _)| other.as_ptr() == runtime.as_ptr());
    let entry = at.map(|at| listed.remove(at));
    drop(listed);
    drop(runtime);
    // A `fork` is safe only from here on, when this call has released every lock.
    drop(entry);
}

/// The newest runtime for which `wanted` is true.
pub(crate) fn find(wanted: impl Fn(&Runtime) -> bool) -> Option<CachedArc<Runtime>> {
    with(wanted, CachedArc::clone)
}

/// Runs `change` while no call of [`with`] is in progress.
pub(crate) fn exclusively(change: impl FnOnce()) {
    let _listed = listed().write().unwrap_or_else(PoisonError::into_inner);
    change();
}

/// Like [`find`], but runs `run`, which must be brief, before any runtime can begin to shut down.
pub(crate) fn with<R>(
    wanted: impl Fn(&Runtime) -> bool,
    run: impl FnOnce(&CachedArc<Runtime>) -> R,
) -> Option<R> {
    let listed = listed().read().unwrap_or_else(PoisonError::into_inner);
    listed.iter().rev().map(|(runtime, _)| runtime).find(|runtime| wanted(runtime)).map(run)
}
