//! An op's future and its deadline, which move together into a callback's task or a completion
//! queue.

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
    /// It must be cancel-safe: it takes a message or a permit only in the poll that returns it.
    /// When polled with no budget left it must join its queue of waiters, if it has one, and take
    /// nothing.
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

    /// Has the op join its queue of waiters, by polling it with no budget left, so that ops are
    /// served in the order of C's calls. It takes nothing, and registers no useful waker: whoever
    /// goes on to wait for it must poll it again.
    pub(crate) fn enqueue(&mut self) {
        let poll = || self.future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        // An op can fail with no budget. That result is kept for the next poll.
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

/// The caller drops it once it is ready.
impl Future for OpFuture {
    type Output = Result<OpOutcome>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<OpOutcome>> {
        let Self { future, expiry } = self.get_mut();
        match expiry {
            None => future.as_mut().poll(cx),
            Some(timer) => timer.as_mut().limit(future.as_mut(), cx).map(|ended| ended?),
        }
    }
}

thread_local! {
    static UNATTENDED: Cell<bool> = const { Cell::new(false) };
}

/// Polls an op for a caller that will not now wait for it, and so may start another op while this
/// one is pending. [`super::send_order`] needs to know that.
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

/// Tries an operation without making a waiter for it. Gives `None` if the budget is spent or
/// `attempt` would block.
#[inline(always)]
pub(crate) fn try_fast_path(attempt: impl FnOnce() -> Result<()>) -> Option<Result<()>> {
    let result = coop::has_budget_remaining().then(attempt)?;
    (result != Err(RT_E_WOULD_BLOCK.into())).then(budget::spend).map(|()| result)
}
