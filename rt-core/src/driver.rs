//! The seam for crates that build on the runtime, such as its timers and sockets.
//!
//! | to have | use |
//! | --- | --- |
//! | a value in each runtime, made on first use | [`Service`], [`service`] |
//! | workers wake at your deadlines | [`Deadlines`], [`deadlines`], [`expire_by`], [`clock_changed`] |
//! | your events arrive before a paused clock jumps | [`call_before_jumps`] |
//! | a task wait for a descriptor | [`Readiness`] |
//! | the error for an operation that a shutdown has ended | [`shutdown_error`] |
//! | word of each spawn, wake and poll | [`Observer`], [`observer`], [`set_observing`], [`on_every_build`] |
//! | an environment variable, read as the runtime reads its own | [`setting`], [`yes_or_no`] |
//! | a task stay on one worker | [`pin_to_worker`] |
//! | the current runtime and worker, with no atomic write | [`with_current`] |

#![forbid(unsafe_code)]

use std::sync::Weak;
use std::time::Instant;

use crate::builder::Builder;
use crate::diagnostics::dump::Dump;
pub use crate::diagnostics::observing::{observer, on_every_build, set_observing};
use crate::handle::{Handle, context};
pub use crate::handle::{Service, WeakHandle};
pub use crate::probes::observer::{Observer, PollEnd};
pub use crate::reactor::{Condition, Direction, Interest, Ready, Report, Source, shutdown_error};
pub use crate::readiness::Readiness;
pub use crate::scheduler::services::Deadlines;
pub use crate::setting::{setting, yes_or_no};
pub use crate::stack::SiteNames;
#[cfg(unix)]
pub use crate::stack::sys::stack_signal;
use crate::worker;
pub use crate::worker::pin::pin_to_worker;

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
/// Call it after giving a worker an earlier deadline than it had, on any thread. It wakes none.
#[inline]
pub fn expire_by(runtime: &Handle, worker: usize, deadline: Instant) {
    let scheduler = &*runtime.scheduler;
    if !worker::with_own(scheduler, |own| {
        own.is_some_and(|own| own.index == worker && own.covers_its_timers())
    }) {
        scheduler.post_deadline(worker, Some(deadline));
        scheduler.set_alarm();
        scheduler.stir_finisher();
        scheduler.tell_event_loop();
    }
}

/// Call it after a change to [`Deadlines::is_paused`]. While that is true, the order of tasks does not
/// depend on real time.
pub fn clock_changed(runtime: &Handle) {
    worker::with_own(&*runtime.scheduler, |own| own.map(|own| own.choose_clock()));
}

/// Has `deliver` called, for as long as it lives, whenever the runtime's paused clock is about to jump.
///
/// It must return only once every task whose event has already happened is woken, by it or by another
/// thread. The clock stays where it is if any was.
pub fn call_before_jumps(runtime: &Handle, deliver: Weak<dyn Fn() + Send + Sync>) {
    runtime.scheduler.services.call_before_jumps(deliver);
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
    context::with_handle(|runtime| read(runtime, worker::index_in(&runtime.scheduler)))
}

/// How many workers the runtime has. That is 1 on `current_thread`.
#[inline]
pub fn workers(runtime: &Handle) -> usize {
    runtime.scheduler.workers.len()
}

/// Whether the runtime was built with [`start_paused`](crate::Builder::start_paused).
#[inline]
pub fn starts_paused(runtime: &Handle) -> bool {
    runtime.scheduler.config.start_paused
}

/// Whether the runtime's clock is paused now.
pub fn is_paused(runtime: &Handle) -> bool {
    runtime.scheduler.is_paused()
}

/// Like [`Handle::dump`], but it polls no task and interrupts no thread. So it is quick, and has no
/// stacks, holders or findings.
pub fn list_tasks(runtime: &Handle) -> Dump {
    runtime.scheduler.list_tasks()
}

/// The runtime's blocking pool, for jobs that must run even if a shutdown finds them queued.
pub fn blocking_pool(runtime: &Handle) -> &rt_blocking::Pool {
    &runtime.scheduler.pool
}
