//! What an op waits for, which moves as one into a callback's task or a completion queue.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::future::ready;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use rt_task::{budget, coop};

use crate::boundary::error::Result;
use crate::boundary::status::RT_E_WOULD_BLOCK;
use crate::host::outcome::OpOutcome;
use crate::memory::block::BoxedFuture;
use crate::wait::timer::{Deadline, RuntimeTimer};

pub(crate) struct OpFuture {
    /// It must be cancel-safe: whatever it takes, it takes in the poll that returns it. With
    /// the budget spent it must join its line, if it has one, and take nothing.
    future: BoxedFuture<Result<OpOutcome>>,
    expiry: Option<Pin<Box<RuntimeTimer>>>,
}

impl OpFuture {
    #[inline(always)]
    pub(crate) fn new<F: Future<Output = Result<OpOutcome>> + Send + 'static>(
        make: impl FnOnce() -> F,
    ) -> Self {
        Self { future: BoxedFuture::new(make), expiry: None }
    }

    /// Gives the op its place in line, and loses nothing if it is then dropped. Whoever goes on to wait
    /// for it must poll it.
    pub(crate) fn enqueue(&mut self) {
        let poll = || self.future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        // A failure needs no budget.
        if let Poll::Ready(outcome) = unattended(|| budget::withhold(poll)) {
            self.future = BoxedFuture::new(|| ready(outcome));
        }
    }

    /// Sets a deadline, unless there is an earlier one.
    pub(crate) fn expire_at(&mut self, deadline: Deadline) {
        if self.expiry.as_ref().is_none_or(|set| set.is_later_than(deadline)) {
            self.expiry = Some(Box::pin(RuntimeTimer::new(deadline)));
        }
    }
}

/// The caller drops the work once it is ready.
impl Future for OpFuture {
    type Output = Result<OpOutcome>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<OpOutcome>> {
        let Self { future, expiry } = self.get_mut();
        match expiry {
            None => future.as_mut().poll(cx),
            Some(timer) => timer.as_mut().limit(future.as_mut(), cx).map(Result::flatten),
        }
    }
}

thread_local! {
    static UNATTENDED: Cell<bool> = const { Cell::new(false) };
}

/// Polls an op for a caller that will not wait for it now, and so may go on to start another.
#[inline]
pub(crate) fn unattended<R>(poll: impl FnOnce() -> R) -> R {
    let outer = UNATTENDED.replace(true);
    let result = poll();
    UNATTENDED.set(outer);
    result
}

/// Whether the poll in progress is [`unattended`].
pub(crate) fn is_unattended() -> bool {
    UNATTENDED.get()
}

/// The result of `attempt`, unless that or the budget says to wait. It spares the common case of an
/// op the making of a waiter.
#[inline(always)]
pub(crate) fn try_fast_path(attempt: impl FnOnce() -> Result<()>) -> Option<Result<()>> {
    let result = coop::has_budget_remaining().then(attempt)?;
    (result != Err(RT_E_WOULD_BLOCK.into())).then(budget::spend).map(|()| result)
}
