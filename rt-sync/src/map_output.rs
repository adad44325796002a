//! A future's output, passed through a function in the caller's own code.
//!
//! An `async fn` that is not inlined returns a guard of several words through memory. It stores them one
//! by one and the caller copies them two at a time, which stalls the processor for a tenth of a
//! contended lock's time. So the `async` part returns one pointer, and this builds the guard.
#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll};

pin_project_lite::pin_project! {
    pub(crate) struct MapOutput<F, M> {
        #[pin]
        future: F,
        map: Option<M>,
    }
}

impl<F, M> MapOutput<F, M> {
    #[inline(always)]
    pub(crate) fn new(future: F, map: M) -> Self {
        Self { future, map: Some(map) }
    }
}

impl<F: Future, M: FnOnce(F::Output) -> T, T> Future for MapOutput<F, M> {
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        let output = std::task::ready!(this.future.poll(cx));
        Poll::Ready(this.map.take().expect("a future is ready only once")(output))
    }
}
