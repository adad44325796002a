//! A task that waits for an op, and then calls the host's callback.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use rt_task::inspect;

use super::join::HandleOut;
use crate::boundary::error::Result;
use crate::boundary::pointer::Opaque;
use crate::boundary::sanitizer::TsanSide;
use crate::boundary::status::RT_E_CANCELLED;
use crate::host::no_wait::without_waits;
use crate::host::outcome::{OpOutcome, OpResult, Output};
use crate::host::value::Value;
use crate::runtime::Runtime;

/// A function and its argument.
type Callback = (extern "C" fn(Opaque, *const OpResult), Opaque);

pin_project! {
    /// It calls the callback exactly once, when dropped if not before.
    pub(crate) struct CallbackTask<F> {
        #[pin]
        future: Option<F>,
        callback: Callback,
    }

    impl<F> PinnedDrop for CallbackTask<F> {
        fn drop(this: Pin<&mut Self>) {
            this.finish(OpOutcome::failure(RT_E_CANCELLED));
        }
    }
}

impl<F> CallbackTask<F> {
    #[inline]
    fn finish(self: Pin<&mut Self>, outcome: OpOutcome) {
        let mut this = self.project();
        if this.future.is_some() {
            let (function, arg) = *this.callback;
            without_waits(|| {
                // The op ends first, so that the callback may free its buffer.
                TsanSide::Library.run(|| this.future.set(None));
                function(arg, &outcome.release());
            });
        }
    }
}

impl<F: Future<Output = Result<OpOutcome>> + Send + 'static> CallbackTask<F> {
    /// Gives the future back, with no call, if shutdown has begun.
    #[inline(always)]
    pub(crate) fn spawn(
        future: F,
        callback: Callback,
        runtime: &Runtime,
        handle_out: HandleOut<'_>,
    ) -> std::result::Result<(), F> {
        let _site = rt_task::SiteGuard::new(callback.0 as usize);
        let task = Self { future: Some(future), callback };
        let spawned = runtime.core.handle().try_spawn(task, |it| handle_out.store(it));
        spawned.map_err(|mut refused| refused.future.take().expect("it has not been polled"))
    }
}

impl<F: Future<Output = Result<OpOutcome>>> Future for CallbackTask<F> {
    type Output = Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Output> {
        // A dump's poll must not run the callback, as the host expects no call on the thread that
        // takes the dump.
        if inspect::own_waker(cx.waker()).is_some() {
            return Poll::Pending;
        }
        let future = self.as_mut().project().future.as_pin_mut();
        let outcome = ready!(future.expect("a task is not polled after it has ended").poll(cx));
        self.finish(outcome.unwrap_or_else(OpOutcome::failure));
        Poll::Ready(Ok(Value::NONE))
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use std::pin::pin;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;
    use std::task::Waker;

    use rt_task::inspect::Request;

    use super::*;

    #[test]
    fn an_op_that_ends_as_a_dump_begins_has_its_callback_called_by_the_next_poll() {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        extern "C" fn count(_: Opaque, _: *const OpResult) {
            CALLS.fetch_add(1, Relaxed);
        }
        let future = Some(std::future::ready(Ok(OpOutcome::OK)));
        let mut task = pin!(CallbackTask { future, callback: (count as _, Opaque::NULL) });
        let mut poll = |waker: &Waker| task.as_mut().poll(&mut Context::from_waker(waker));
        let reply = std::sync::mpsc::channel().0;
        let request = Request { key: 0, unwind: |_| Vec::new(), reply };
        assert!(request.serve(Waker::noop(), &mut poll).0.is_pending());
        assert_eq!(CALLS.load(Relaxed), 0);
        assert!(poll(Waker::noop()).is_ready());
        assert_eq!(CALLS.load(Relaxed), 1);
    }
}
