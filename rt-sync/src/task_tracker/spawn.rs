//! Spawning and tracking in one call.
#![forbid(unsafe_code)]

use rt_core::{Handle, JoinHandle, LocalSet};
use rt_task::box_if_large;

use super::TaskTracker;

/// These need the `rt` feature. Each panics where the function that it wraps does.
impl TaskTracker {
    /// Spawns `task` on the current runtime, and tracks it.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, task: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        box_if_large!(task: F => rt_core::spawn(self.track_future(task)))
    }

    /// Spawns `task` on the runtime of `handle`, and tracks it.
    #[inline]
    #[track_caller]
    pub fn spawn_on<F>(&self, task: F, handle: &Handle) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        box_if_large!(task: F => handle.spawn(self.track_future(task)))
    }

    /// Spawns `task` on the current `LocalSet` or `LocalRuntime`, and tracks it.
    #[inline]
    #[track_caller]
    pub fn spawn_local<F>(&self, task: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        box_if_large!(task: F => rt_core::spawn_local(self.track_future(task)))
    }

    /// Spawns `task` on `local_set`, and tracks it.
    #[inline]
    #[track_caller]
    pub fn spawn_local_on<F>(&self, task: F, local_set: &LocalSet) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        box_if_large!(task: F => local_set.spawn_local(self.track_future(task)))
    }

    /// Runs `task` on the current runtime's blocking pool, and tracks it.
    #[track_caller]
    pub fn spawn_blocking<F, T>(&self, task: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        rt_core::spawn_blocking(self.track_job(task))
    }

    /// Runs `task` on the blocking pool of `handle`, and tracks it.
    #[track_caller]
    pub fn spawn_blocking_on<F, T>(&self, task: F, handle: &Handle) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        handle.spawn_blocking(self.track_job(task))
    }

    fn track_job<F: FnOnce() -> T, T>(&self, job: F) -> impl FnOnce() -> T + use<F, T> {
        // As a pair, a job that never runs is dropped before its token.
        let tracked = (job, self.token());
        move || {
            let pair = tracked;
            (pair.0)()
        }
    }
}
