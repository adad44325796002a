//! A closure with a `JoinHandle`, for a pool of threads.

#![forbid(unsafe_code)]

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::cell::Kind;
use super::{JoinHandle, Task, spawn};
use crate::info::TaskInfo;

/// The sole right to call a closure made by [`job`]. Dropping it cancels the job.
#[derive(Debug)]
#[must_use = "dropping a `Job` cancels it"]
pub struct Job(Task);

/// Gives `closure` a [`JoinHandle`].
#[inline]
#[track_caller]
pub fn job<F, R>(closure: F) -> (Job, JoinHandle<R>)
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let (task, handle) = spawn(Call(Some(closure)), |_| unreachable!("a job never waits"));
    task.0.header().set_kind(Kind::Job);
    task.open_span::<F>("blocking");
    (Job(task), handle)
}

impl Job {
    /// The job's id, spawn site and priority.
    pub fn info(&self) -> TaskInfo {
        self.0.info()
    }

    /// Calls the closure with no budget, unless it was aborted. A panic goes to the handle.
    pub fn run(self) {
        self.run_noting_end(|| {});
    }

    /// Like [`run`](Self::run), with a `note_end` as for [`Task::run_noting_end`].
    pub fn run_noting_end(self, note_end: impl Fn()) {
        self.0.run_job(note_end);
    }

    /// Whether it was aborted, and so will not call its closure.
    pub fn is_aborted(&self) -> bool {
        self.0.0.header().state.is_aborted()
    }

    /// Drops the closure, and resolves the handle as a panic whose message is `error`'s.
    pub fn fail(self, error: &io::Error) {
        self.0.end(Some(Box::new(error.to_string())), || {});
    }
}

struct Call<F>(Option<F>);

/// The closure is moved out, never pinned.
impl<F> Unpin for Call<F> {}

impl<F: FnOnce() -> R, R> Future for Call<F> {
    type Output = R;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<R> {
        Poll::Ready(self.0.take().expect("a job is polled once")())
    }
}
