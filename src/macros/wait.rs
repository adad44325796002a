//! The future that `select!` and `join!` await.

use std::pin::Pin;
use std::task::{Context, Poll};

/// [`std::future::poll_fn`], but always inlined. Inside the caller's own `poll`, the optimiser sees
/// that the arms are new on the first poll, and drops most tests of their state.
#[inline(always)]
pub fn wait<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin>(poll: F) -> Wait<F> {
    Wait(poll)
}

/// The future of [`wait`].
#[derive(Debug)]
pub struct Wait<F>(F);

impl<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin> Future for Wait<F> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        (self.0)(cx)
    }
}
