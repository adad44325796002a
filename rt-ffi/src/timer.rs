//! A deadline on C's clock, kept by the timers of one runtime.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use pin_project_lite::pin_project;
use rt_core::Handle;
use rt_task::budget;
use rt_time::Sleep;

use crate::api::runtime::{Runtime, inside, is_on_worker};
use crate::api::status::*;
use crate::body::Outcome;
use crate::boundary::{Result, ensure};
use crate::census;
use crate::invalid::Invalid;
use crate::sys::monotonic_nanos;
use crate::wait::Home;

/// Runs `run` if `home` still fires timers for this thread, and keeps it from ending meanwhile.
/// During shutdown it does for its own jobs, for a second. `run` is given the runtime unless that is current.
#[inline]
fn while_served<R>(home: Home, run: impl FnOnce(Option<&Handle>) -> R) -> Result<R> {
    if is_on_worker(home) {
        return Ok(run(None));
    }
    let serves = |runtime: &Runtime| {
        runtime.home() == home
            && (!runtime.is_closed() || runtime.core.handle().owns_current_thread())
    };
    census::with(serves, |runtime| run(Some(runtime.core.handle()))).ok_or(RT_E_SHUTDOWN.into())
}

/// One moment on C's clock and on Rust's, so that a deadline is converted without reading either.
pub(crate) struct Epoch(i64, Instant);

impl Epoch {
    /// Timers are late by the gap between the two readings, so this keeps the best of a few.
    pub(crate) fn new() -> Self {
        let read = |_| (monotonic_nanos(), Instant::now(), monotonic_nanos());
        let best = (0..4).map(read).min_by_key(|&(before, _, after)| after - before);
        best.map(|(before, instant, _)| Self(before, instant)).expect("there are four")
    }

    #[inline]
    fn instant(&self, nanos: i64) -> rt_time::Instant {
        // Every platform's `Instant` holds the three centuries that an `i64` does.
        (self.1 + Duration::from_nanos(nanos.saturating_sub(self.0).max(0).cast_unsigned())).into()
    }
}

/// The deadline that is `nanos` from now.
#[inline]
pub(crate) fn after(nanos: i64) -> Result<i64> {
    ensure(nanos >= RT_FOREVER, Invalid::NegativeTime)?;
    Ok(if nanos == RT_FOREVER { i64::MAX } else { monotonic_nanos().saturating_add(nanos) })
}

/// A time on the clock of a runtime that had not ended.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: rt_time::Instant,
    pub(crate) home: Home,
}

impl Deadline {
    #[inline(always)]
    pub(crate) fn new(runtime: &Runtime, nanos: i64) -> Result<Self> {
        let home = runtime.home();
        if runtime.is_closed() {
            while_served(home, |_| ())?;
        }
        Ok(Self { at: runtime.epoch.instant(nanos), home })
    }

    /// For a handle that knows its runtime only by `home`. The timer fails if that has ended.
    pub(crate) fn at(home: Home, at: Instant) -> Self {
        Self { at: at.into(), home }
    }
}

pin_project! {
    /// A sleep that fails once its runtime has ended. A plain one would carry on with a thread of
    /// its own, which a host that has freed its runtime does not expect.
    pub(crate) struct Timer {
        deadline: Deadline,
        // Made at the first poll, which is usually on a worker and so need not enter the runtime.
        #[pin]
        sleep: Option<Sleep>,
    }
}

impl Timer {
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
        // With no budget the future is polled all the same, so that it takes its place in line.
        let allowed = budget::poll_remaining(cx);
        if let Poll::Ready(output) = future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // A refusal for want of budget does not show that the future would have had to wait.
        ready!(allowed);
        ready!(budget::with_at_least_one(|| self.poll(cx)))?;
        Poll::Ready(Err(RT_E_EXPIRED.into()))
    }
}

impl Future for Timer {
    type Output = Result<Outcome>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let poll = while_served(this.deadline.home, |runtime| {
            if this.sleep.is_none() {
                let mut start = || this.sleep.set(Some(rt_time::sleep_until(this.deadline.at)));
                match runtime {
                    Some(runtime) => inside(runtime, start),
                    None => start(),
                }
            }
            let sleep = this.sleep.as_pin_mut().expect("it was just set");
            rt_task::catch_cancellation(|| sleep.poll(cx))
        });
        poll?.ok_or(RT_E_SHUTDOWN)?.map(|()| Ok(Outcome::OK))
    }
}
