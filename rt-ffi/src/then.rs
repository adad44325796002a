//! A task that waits for an op, and then calls the host's callback.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use crate::api::op::OpResult;
use crate::api::runtime::Runtime;
use crate::api::status::RT_E_CANCELLED;
use crate::api::task::Keeper;
use crate::body::{Outcome, Output, Value, without_waits};
use crate::boundary::Result;
use crate::pointer::Opaque;
use crate::sanitizer::Side;

/// A function and its argument.
type Callback = (extern "C" fn(Opaque, *const OpResult), Opaque);

pin_project! {
    /// It calls the callback exactly once, when dropped if not before.
    pub(crate) struct Then<F> {
        #[pin]
        future: Option<F>,
        callback: Callback,
    }

    impl<F> PinnedDrop for Then<F> {
        fn drop(this: Pin<&mut Self>) {
            this.finish(Outcome::failure(RT_E_CANCELLED));
        }
    }
}

impl<F> Then<F> {
    #[inline]
    fn finish(self: Pin<&mut Self>, outcome: Outcome) {
        let mut this = self.project();
        if this.future.is_some() {
            let (function, arg) = *this.callback;
            without_waits(|| {
                // The op ends first, so that the callback may free its buffer.
                Side::Library.run(|| this.future.set(None));
                function(arg, &outcome.release());
            });
        }
    }
}

impl<F: Future<Output = Result<Outcome>> + Send + 'static> Then<F> {
    /// Gives the future back, with no call, if shutdown has begun.
    #[inline(always)]
    pub(crate) fn spawn(
        future: F,
        callback: Callback,
        runtime: &Runtime,
        keeper: Keeper<'_>,
    ) -> std::result::Result<(), F> {
        let _site = rt_task::SiteGuard::new(callback.0 as usize);
        let then = Self { future: Some(future), callback };
        let spawned = runtime.core.handle().try_spawn(then, |it| keeper.keep(it));
        spawned.map_err(|mut refused| refused.future.take().expect("it has not been polled"))
    }
}

impl<F: Future<Output = Result<Outcome>>> Future for Then<F> {
    type Output = Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Output> {
        let future = self.as_mut().project().future.as_pin_mut();
        let outcome = ready!(future.expect("a task is not polled after it has ended").poll(cx));
        self.finish(outcome.unwrap_or_else(Outcome::failure));
        Poll::Ready(Ok(Value::NONE))
    }
}
