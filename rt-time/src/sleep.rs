//! Waiting for a deadline.

#![forbid(unsafe_code)]

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;
use rt_task::budget::{Wait, poll_op};
use rt_task::spans::{Attribute, Op, Resource, ResourceKind};

use crate::Instant;
use crate::service::TimersView;
use crate::timer::{Timer, TimerSpec};

/// A shorter sleep could be over before it is polled, and a loop of them would spin.
const SHORTEST: Duration = Duration::from_micros(50);

/// Waits until `duration` after this call. A duration too long to represent means for ever.
///
/// A sleep that is not zero takes at least 50 µs, and one that is zero yields once. Neither holds
/// on a runtime whose clock is or has been [paused](crate::pause()).
///
/// Dropping the future cancels the timer, and a new call counts from the start. Awaiting a pinned
/// `Sleep` through `&mut` is cancel-safe, since it keeps its deadline.
///
/// # Panics
///
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    let op = timer_span(ResourceKind::Sleep, || duration);
    TimersView::current(|view| {
        let simulated = view.clock().simulated_now();
        let now = Instant::now_or(simulated);
        let deadline = now.saturating_add(duration);
        let is_tiny = simulated.is_none() && duration < SHORTEST && !duration.is_zero();
        let ends = if is_tiny { now.saturating_add(SHORTEST) } else { deadline };
        let yields = simulated.is_none() && duration.is_zero();
        Sleep {
            deadline,
            timer: Timer::new(TimerSpec::at(view, ends.nanos()).yielding_if(yields)),
            op,
        }
    })
}

/// Waits until `deadline`. Cancel-safe: a new call has the same deadline.
///
/// # Panics
///
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    sleep_as(ResourceKind::Sleep, deadline)
}

#[inline]
#[track_caller]
pub(crate) fn sleep_as(kind: ResourceKind, deadline: Instant) -> Sleep {
    let op = timer_span(kind, || deadline - Instant::now());
    TimersView::current(|view| Sleep {
        deadline,
        timer: Timer::new(TimerSpec::at(view, deadline.nanos())),
        op,
    })
}

/// Shows a new timer to tokio-console. In a build without [`rt_task::spans`] it compiles to
/// nothing.
#[inline(always)]
#[track_caller]
pub(crate) fn timer_span(kind: ResourceKind, duration: impl FnOnce() -> Duration) -> Op {
    let resource = Resource::new(kind);
    resource.set(|| Attribute::Duration(duration()));
    resource.op("Timer::await")
}

pin_project! {
    /// The future of [`sleep`] and [`sleep_until`].
    ///
    /// It is not `Unpin`: to poll it more than once, as a loop around `select!` does, pin it first.
    /// It may be polled after it has completed, and stays ready until it is [reset](Self::reset).
    #[must_use = "futures do nothing unless polled"]
    pub struct Sleep {
        deadline: Instant,
        #[pin]
        timer: Timer,
        op: Op,
    }
}

impl Sleep {
    /// When it completes.
    #[inline]
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether the deadline has come. It is false until the sleep has been polled or reset, so a
    /// `select!` branch with the guard `if !sleep.is_elapsed()` is polled however short the sleep.
    pub fn is_elapsed(&self) -> bool {
        self.timer.has_elapsed()
    }

    /// Changes the deadline, whether or not the old one has come. A task that is waiting on the
    /// sleep need not poll it again to be woken at the new one.
    ///
    /// Moving a deadline later only writes a field, so an idle timeout can be pushed back on every
    /// message.
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        let this = self.project();
        *this.deadline = deadline;
        this.op.set(|| Attribute::Duration(deadline - Instant::now()));
        this.timer.reset(deadline.nanos());
    }

    /// The time by the clock that this sleep follows.
    pub(crate) fn now(&self) -> Instant {
        Instant::from_nanos(self.timer.now())
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        this.op.poll(|| poll_op(cx, Wait::Timer, |cx| this.timer.poll(cx.waker())))
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
