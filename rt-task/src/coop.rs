//! Cooperative scheduling: the budget that keeps a busy task from starving the rest.
//!
//! Each poll of a task has a budget of 128. Every channel, lock, timer, socket or join operation
//! that completes costs one, and at zero they all return `Pending` until the task has yielded.
//! From then until it next waits, it gets only as much of its 128 as fits in about 100 µs. There is no budget outside the runtime, in a blocking job, or for `try_*` and
//! `blocking_*` calls.
//!
//! The budget is public because it protects only what takes part in it. A loop over another crate's
//! channel joins in through [`cooperative`] or [`consume_budget`], and one that computes through
//! [`yield_if_due`].

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use crate::base::clock;
use crate::poll::budget::{self, Wait};
use crate::poll::poll_state::{self, UNLIMITED};

/// Lets other tasks run: those that are ready now (of a long queue, at least 64), and any that a
/// timer or a socket is due to wake. Cancel-safe.
#[inline]
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        crate::spans::as_yield(|| cx.waker().wake_by_ref());
        Poll::Pending
    })
    .await;
}

/// Yields if the task has run for 100 µs since it last waited or yielded, and otherwise takes a few
/// nanoseconds. Cancel-safe.
///
/// Await it in each round of a loop that computes, however short the rounds are. After very short ones it
/// reads the clock at every fourth call, and so may yield three rounds late. It never yields where there is
/// no budget.
#[inline]
pub async fn yield_if_due() {
    if clock::slice_is_over_lately() && poll_state::with(|state| state.budget.get()) != UNLIMITED {
        yield_now().await;
    }
}

/// Spends one unit of budget, and yields only if there was none. Cancel-safe.
#[inline]
pub async fn consume_budget() {
    poll_fn(|cx| budget::poll_op(cx, Wait::Other, |_| Poll::Ready(()))).await;
}

/// Whether an operation could complete now without being made to yield.
#[inline]
pub fn has_budget_remaining() -> bool {
    budget::remaining() != 0
}

/// Spends one unit of budget on behalf of a hand-written `poll`.
///
/// With none left the task is woken and this returns `Pending`. The unit is given back when the
/// guard drops, unless [`RestoreOnPending::made_progress`] was called.
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    let before = ready!(budget::poll_remaining(cx));
    budget::spend();
    Poll::Ready(RestoreOnPending { before: Cell::new(before), thread: PhantomData })
}

/// Puts the budget back to what it was before [`poll_proceed`], unless progress was made.
#[derive(Debug)]
#[must_use = "dropping this gives the unit of budget back"]
pub struct RestoreOnPending {
    /// `UNLIMITED` when there is nothing to restore.
    before: Cell<i32>,
    thread: PhantomData<*mut ()>,
}

impl RestoreOnPending {
    /// Keeps the unit spent.
    #[inline]
    pub fn made_progress(&self) {
        self.before.set(UNLIMITED);
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        // A guard that outlives its poll must not leave a budget where there is none.
        if self.before.get() != UNLIMITED && budget::remaining() != UNLIMITED {
            budget::replace(self.before.get());
        }
    }
}

/// Makes a future from elsewhere cost one unit when it completes, and wait when there is none.
/// It is as cancel-safe as `future`.
#[inline]
pub fn cooperative<F: Future>(future: F) -> Coop<F> {
    Coop { future }
}

/// Exempts a future from the budget, at the risk of starving every other task on its thread.
/// It is as cancel-safe as `future`.
#[inline]
pub fn unconstrained<F>(future: F) -> Unconstrained<F> {
    Unconstrained { future }
}

pin_project! {
    /// The future of [`cooperative`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Coop<F: Future> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Coop<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let unit = ready!(poll_proceed(cx));
        let output = ready!(self.project().future.poll(cx));
        unit.made_progress();
        Poll::Ready(output)
    }
}

pin_project! {
    /// The future of [`unconstrained`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Unconstrained<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Unconstrained<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        budget::suspend(|| self.project().future.poll(cx))
    }
}
