//! A sleep that is tied to one runtime, and fails with `RT_E_SHUTDOWN` once that has ended.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use pin_project_lite::pin_project;
use rt_core::{Handle, RuntimeId};
use rt_task::budget;
use rt_time::Sleep;

use crate::boundary::error::Result;
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::runtime::{Runtime, in_runtime, is_on_worker, registry};

/// Runs `run` if the runtime still fires timers for this thread, and keeps it from ending
/// meanwhile. During shutdown it fires only those of its own blocking jobs, for a second. `run` is
/// given the runtime's handle, or `None` if that runtime is already current.
#[inline]
fn while_served<R>(
    runtime_id: Option<RuntimeId>,
    run: impl FnOnce(Option<&Handle>) -> R,
) -> Result<R> {
    if is_on_worker(runtime_id) {
        return Ok(run(None));
    }
    let serves = |runtime: &Runtime| {
        Some(runtime.id()) == runtime_id
            && (!runtime.is_closed() || runtime.core.handle().owns_current_thread())
    };
    registry::with(serves, |runtime| run(Some(runtime.core.handle()))).ok_or(RT_E_SHUTDOWN.into())
}

/// A time on the clock of a runtime that had not ended.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: rt_time::Instant,
    pub(crate) runtime_id: Option<RuntimeId>,
}

impl Deadline {
    #[inline(always)]
    pub(crate) fn new(runtime: &Runtime, nanos: i64) -> Result<Self> {
        let runtime_id = Some(runtime.id());
        if runtime.is_closed() {
            while_served(runtime_id, |_| ())?;
        }
        Ok(Self { at: runtime.epoch.instant(nanos), runtime_id })
    }

    /// For a handle that knows its runtime only by `runtime_id`. The timer fails if that has ended.
    pub(crate) fn at(runtime_id: Option<RuntimeId>, at: Instant) -> Self {
        Self { at: at.into(), runtime_id }
    }
}

pin_project! {
    /// A sleep that fails once its runtime has ended. A plain one would carry on with a thread of
    /// its own, which a host that has freed its runtime does not expect.
    pub(crate) struct RuntimeTimer {
        deadline: Deadline,
        // Made at the first poll, which is usually on a worker and so need not enter the runtime.
        #[pin]
        sleep: Option<Sleep>,
    }
}

impl RuntimeTimer {
    #[inline(always)]
    pub(crate) fn new(deadline: Deadline) -> Self {
        Self { deadline, sleep: None }
    }

    pub(crate) fn is_later_than(&self, other: Deadline) -> bool {
        self.deadline.at > other.at
    }

    /// Polls `future`, and fails if it is still waiting when the deadline comes or fails.
    #[inline(never)]
    pub(crate) fn limit<F: Future + ?Sized>(
        self: Pin<&mut Self>,
        future: Pin<&mut F>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output>> {
        // With no budget the future is polled all the same, so that it joins its queue of waiters.
        let allowed = budget::poll_remaining(cx);
        if let Poll::Ready(output) = future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // If the budget was spent, `Pending` does not show that the future would have had to wait.
        ready!(allowed);
        ready!(budget::with_at_least_one(|| self.poll(cx)))?;
        Poll::Ready(Err(RT_E_EXPIRED.into()))
    }
}

impl Future for RuntimeTimer {
    type Output = Result<OpOutcome>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let poll = while_served(this.deadline.runtime_id, |runtime| {
            if this.sleep.is_none() {
                let mut start = || this.sleep.set(Some(rt_time::sleep_until(this.deadline.at)));
                match runtime {
                    Some(runtime) => in_runtime(runtime, start),
                    None => start(),
                }
            }
            let sleep = this.sleep.as_pin_mut().expect("it was just set");
            rt_task::catch_cancellation(|| sleep.poll(cx))
        });
        poll?.ok_or(RT_E_SHUTDOWN)?.map(|()| Ok(OpOutcome::OK))
    }
}
