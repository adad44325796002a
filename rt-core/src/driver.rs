//! The seam for crates that build on the runtime, such as its timers and sockets.
//!
//! | to have | use |
//! | --- | --- |
//! | a value in each runtime, made on first use | [`Service`], [`service`] |
//! | workers wake at your deadlines | [`Deadlines`], [`deadlines`], [`expire_by`] |
//! | a task wait for a descriptor | [`Readiness`] |
//! | word of each spawn, wake and poll | [`Observer`], [`observer`], [`set_observing`], [`on_every_build`] |
//! | an environment variable, read as the runtime reads its own | [`setting`], [`yes_or_no`] |
//! | the current runtime and worker, with no atomic write | [`with_current`] |

#![forbid(unsafe_code)]

use std::time::Instant;

pub use crate::diagnostics::observer::{
    Observer, PollEnd, observer, on_every_build, set_observing,
};
pub use crate::handle::WeakHandle;
pub use crate::reactor::{Condition, Direction, Interest, Readiness, Ready, Report};
pub use crate::scheduler::services::Deadlines;
pub use crate::setting::{setting, yes_or_no};
use crate::{Builder, Handle, context};

/// A value of which each runtime has one. It is dropped with the runtime's last [`Handle`].
pub trait Service: Send + Sync + Sized + 'static {
    /// Makes the value. It must not ask for another service, and to keep the runtime it must use
    /// [`Handle::downgrade`], or neither would ever be freed.
    fn open(runtime: &Handle) -> Self;
}

/// The runtime's `S`, opened if this is its first use.
pub fn service<S: Service>(runtime: &Handle) -> &S {
    runtime.scheduler.services.open(|| S::open(runtime))
}

/// The runtime's source of deadlines, opened if this is its first use.
///
/// # Panics
/// If the runtime has one of another type.
#[inline]
pub fn deadlines<D: Deadlines + Service>(runtime: &Handle) -> &D {
    runtime.scheduler.services.open_deadlines(|| D::open(runtime))
}

/// Makes sure that [`Deadlines::expire`] is called for `worker` by `deadline`.
///
/// Call it after giving a worker an earlier deadline from a thread that does not hold that worker.
/// It sets an alarm and wakes no thread.
pub fn expire_by(runtime: &Handle, worker: usize, deadline: Instant) {
    runtime.scheduler.stations[worker].poller.ring_by(deadline);
    runtime.scheduler.stir_finisher();
}

/// Marks a runtime that a library builds for itself. [`on_every_build`] does not hear of it, so it
/// prints no profile and writes no timeline.
pub fn keep_internal(builder: &mut Builder) -> &mut Builder {
    builder.is_internal = true;
    builder
}

/// Calls `read` with the current runtime, and the index of its worker that this thread holds.
/// Returns `None` outside a runtime. `read` must not enter or leave a runtime.
#[inline]
pub fn with_current<R>(read: impl FnOnce(&Handle, Option<usize>) -> R) -> Option<R> {
    context::with_handle(|runtime| read(runtime, runtime.scheduler.current_worker()))
}

/// The worker that has offered to wait in place of the one that this thread holds. While both have
/// time to spare, giving it new deadlines saves waking two threads.
pub fn host(runtime: &Handle) -> Option<usize> {
    runtime.scheduler.with_own_worker(|worker| worker.host())?
}

/// How many workers the runtime has. That is 1 on `current_thread`.
#[inline]
pub fn workers(runtime: &Handle) -> usize {
    runtime.scheduler.stations.len()
}

/// Whether the runtime was built with [`start_paused`](crate::Builder::start_paused).
#[inline]
pub fn starts_paused(runtime: &Handle) -> bool {
    runtime.scheduler.config.start_paused
}

/// The runtime's blocking pool, for jobs that must run even if they are still queued at shutdown.
pub fn blocking_pool(runtime: &Handle) -> &rt_blocking::Pool {
    &runtime.scheduler.blocking
}
