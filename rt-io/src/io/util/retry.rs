//! What every loop of reads or writes does about an interruption, or a write that takes nothing.

#![forbid(unsafe_code)]

use std::io::{ErrorKind, Result};
use std::task::{Context, Poll, ready};

use rt_task::budget;

/// Polls `attempt` until it is not interrupted. Each interruption costs one unit of budget, so an
/// endless run of them does not keep the thread.
#[inline]
pub(super) fn poll_uninterrupted<T>(
    cx: &mut Context<'_>,
    mut attempt: impl FnMut(&mut Context<'_>) -> Poll<Result<T>>,
) -> Poll<Result<T>> {
    loop {
        match attempt(cx) {
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::Interrupted => {
                ready!(budget::poll_remaining(cx));
                budget::spend();
            }
            poll => return poll,
        }
    }
}

/// [`poll_uninterrupted`] for a write that must make progress.
#[inline]
pub(super) fn poll_write_some(
    cx: &mut Context<'_>,
    write: impl FnMut(&mut Context<'_>) -> Poll<Result<usize>>,
) -> Poll<Result<usize>> {
    Poll::Ready(match ready!(poll_uninterrupted(cx, write))? {
        0 => Err(ErrorKind::WriteZero.into()),
        count => Ok(count),
    })
}
