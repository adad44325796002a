//! [`TaskTracker`], with its token and its futures.

mod count;
#[cfg(feature = "rt")]
mod spawn;
mod token;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use count::TaskCount;
use pin_project_lite::pin_project;
use rt_task::loom::Arc;
pub use token::TaskTrackerToken;

use crate::wait_list::Waiter;

/// Counts running tasks, so that a shutdown can wait for them all.
///
/// It keeps nothing of a task that has ended, so it suits a service that starts tasks for ever,
/// where a `JoinSet` would pile up results. Clones share one count. Dropping it aborts nothing.
///
/// ```
/// # futures::executor::block_on(async {
/// let tracker = rt_sync::TaskTracker::new();
/// let work = tracker.track_future(async { /* .. */ });
/// std::thread::spawn(|| futures::executor::block_on(work));
/// tracker.close();
/// tracker.wait().await;
/// assert!(tracker.is_empty());
/// # });
/// ```
#[derive(Clone)]
pub struct TaskTracker(Arc<TaskCount>);

impl TaskTracker {
    /// Makes an open tracker with no tasks.
    pub fn new() -> Self {
        Self(Arc::new(TaskCount::new()))
    }

    /// Waits until the tracker is closed and empty. Every tracked future has been dropped by then.
    ///
    /// Any such moment after this call counts, even one that is over before the next poll.
    ///
    /// # Cancel safety
    /// Cancel-safe, but a new call does not know of a moment that only the dropped one saw.
    pub fn wait(&self) -> TaskTrackerWaitFuture<'_> {
        TaskTrackerWaitFuture { waiter: self.0.wait() }
    }

    /// Lets [`wait`](Self::wait) end once no task remains. Returns false if already closed.
    ///
    /// It does not refuse new tasks: one that is finishing may need to start another, and `wait`
    /// then covers that one too.
    pub fn close(&self) -> bool {
        self.0.close()
    }

    /// Undoes [`close`](Self::close). Returns false if already open.
    pub fn reopen(&self) -> bool {
        self.0.reopen()
    }

    /// Whether the tracker is [closed](Self::close).
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.read().1
    }

    /// The number of tracked tasks and tokens.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.read().0
    }

    /// Whether no task or token is tracked.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Counts `future` as a task until it is dropped, which may be later than its completion.
    #[inline]
    pub fn track_future<F: Future>(&self, future: F) -> TrackedFuture<F> {
        TrackedFuture { future, token: self.token() }
    }

    /// Counts one task until the token is dropped, for work that is not a future.
    #[inline]
    pub fn token(&self) -> TaskTrackerToken {
        TaskTrackerToken::new(self)
    }

    /// Whether the two share one count.
    pub fn ptr_eq(left: &TaskTracker, right: &TaskTracker) -> bool {
        Arc::ptr_eq(&left.0, &right.0)
    }
}

impl Default for TaskTracker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TaskTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (len, is_closed) = self.0.read();
        f.debug_struct("TaskTracker").field("is_closed", &is_closed).field("len", &len).finish()
    }
}

pin_project! {
    /// The future of [`TaskTracker::track_future`].
    #[must_use = "futures do nothing unless they are polled"]
    #[derive(Debug)]
    pub struct TrackedFuture<F> {
        // Dropped before the token, so its destructors have run when `wait` ends.
        #[pin]
        future: F,
        token: TaskTrackerToken,
    }
}

impl<F: Future> Future for TrackedFuture<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}

pin_project! {
    /// The future of [`TaskTracker::wait`].
    #[must_use = "futures do nothing unless they are polled"]
    pub struct TaskTrackerWaitFuture<'a> {
        #[pin]
        waiter: Waiter<TaskCount, &'a TaskCount>,
    }
}

impl Future for TaskTrackerWaitFuture<'_> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.project().waiter.poll(cx)
    }
}

impl fmt::Debug for TaskTrackerWaitFuture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskTrackerWaitFuture").finish_non_exhaustive()
    }
}
