//! Giving up on a future at a deadline.

#![forbid(unsafe_code)]

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;
use rt_task::budget::{Wait, note_side_wait, poll_op};
use rt_task::coop::has_budget_remaining;
use rt_task::spans::{Op, ResourceKind};

use crate::Instant;
use crate::error::Elapsed;
use crate::service::{TimersView, no_runtime};
use crate::sleep::timer_span;
use crate::timer::{Timer, TimerSpec};

/// Gives `future`'s output, or [`Elapsed`] if `duration` passes first, counted from this call.
///
/// The future is polled before the clock is read, so an output that is ready wins, however late. A
/// timeout cannot interrupt a poll.
///
/// It is as cancel-safe as `future`, which is dropped with the timeout. To keep the future after it
/// has timed out, pass `&mut future`.
///
/// # Panics
///
/// Outside a runtime, unless `duration` is too long to add to an [`Instant`], as `Duration::MAX`
/// is.
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    let spec = TimersView::try_current(|view| TimerSpec::after(view, duration));
    if spec.is_none() {
        assert_is_endless(duration);
    }
    let op = timer_span(ResourceKind::Timeout, || duration);
    Timeout { future: future.into_future(), timer: spec.map(Timer::new), op }
}

/// Programs pass `Duration::MAX` for "no limit", and Tokio then asks for no runtime.
#[cold]
#[track_caller]
fn assert_is_endless(duration: Duration) {
    if Instant::now().checked_add(duration).is_some() {
        no_runtime();
    }
}

/// Gives `future`'s output, or [`Elapsed`] if `deadline` comes first. Otherwise it is as
/// [`timeout`], and as cancel-safe as `future`.
///
/// # Panics
///
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    let spec = TimersView::current(|view| TimerSpec::at(view, deadline.nanos()));
    let op = timer_span(ResourceKind::Timeout, || deadline - Instant::now());
    Timeout { future: future.into_future(), timer: Some(Timer::new(spec)), op }
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[must_use = "futures do nothing unless polled"]
    pub struct Timeout<T> {
        #[pin]
        future: T,
        #[pin]
        timer: Option<Timer>,
        op: Op,
    }
}

impl<T> Timeout<T> {
    /// The future inside.
    pub fn get_ref(&self) -> &T {
        &self.future
    }

    /// The future inside.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.future
    }

    /// Gives up the deadline, and returns the future.
    pub fn into_inner(self) -> T {
        self.future
    }
}

impl<T: Future> Future for Timeout<T> {
    type Output = Result<T::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (timer, had_budget) = (this.timer.as_pin_mut(), has_budget_remaining());
        if let Poll::Ready(output) = this.future.poll(cx) {
            timer.into_iter().for_each(Timer::cancel_early);
            return Poll::Ready(Ok(output));
        }
        let Some(timer) = timer else { return Poll::Pending };
        if this.op.poll(|| timer.poll(cx.waker())).is_pending() {
            note_side_wait(Wait::Timer);
            return Poll::Pending;
        }
        // A future that spends the whole budget at each poll must still time out. One that had none
        // to spend has not had its chance, and gets it at the next poll.
        if had_budget && !has_budget_remaining() {
            return Poll::Ready(Err(Elapsed(())));
        }
        poll_op(cx, Wait::Timer, |_| Poll::Ready(Err(Elapsed(()))))
    }
}

impl<T: fmt::Debug> fmt::Debug for Timeout<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeout").field("future", &self.future).finish_non_exhaustive()
    }
}
