//! What an op waits for, which moves as one into a callback's task or a completion queue.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::block::BoxedFuture;
use crate::body::Outcome;
use crate::boundary::Result;
use crate::timer::{Deadline, Timer};

pub(crate) struct Work {
    /// It must be cancel-safe: whatever it takes, it takes in the poll that returns it.
    future: BoxedFuture<Result<Outcome>>,
    expiry: Option<Pin<Box<Timer>>>,
}

impl Work {
    #[inline(always)]
    pub(crate) fn new<F: Future<Output = Result<Outcome>> + Send + 'static>(
        make: impl FnOnce() -> F,
    ) -> Self {
        Self { future: BoxedFuture::new(make), expiry: None }
    }

    /// Sets a deadline, unless there is an earlier one.
    pub(crate) fn expire_at(&mut self, deadline: Deadline) {
        if self.expiry.as_ref().is_none_or(|set| set.is_later_than(deadline)) {
            self.expiry = Some(Box::pin(Timer::new(deadline)));
        }
    }

    /// The caller drops the work once this is ready.
    #[inline(always)]
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Outcome>> {
        match &mut self.expiry {
            None => self.future.as_mut().poll(cx),
            Some(timer) => timer.as_mut().limit(self.future.as_mut(), cx).map(Result::flatten),
        }
    }
}
