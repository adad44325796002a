//! Shutting a `current_thread` runtime down when one of its tasks panics.

#![forbid(unsafe_code)]

use rt_task::{Id, watch_for_panic};

use super::Scheduler;
use super::shutdown::shut_down;

/// What a task's panic does besides failing its `JoinHandle`. See
/// [`Builder::unhandled_panic`](crate::Builder::unhandled_panic).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum UnhandledPanic {
    /// Nothing: the other tasks go on.
    Ignore,
    /// The other tasks are dropped and `block_on` panics, even if something joins the task.
    ShutdownRuntime,
}

impl UnhandledPanic {
    pub(crate) fn shuts_down(&self) -> bool {
        matches!(self, Self::ShutdownRuntime)
    }
}

impl Scheduler {
    /// Has `run` poll `task`. If that panics and the runtime is to shut down, no other task is polled.
    pub(crate) fn close_on_panic<R>(&self, task: Id, run: impl FnOnce() -> R) -> R {
        if !self.config.unhandled_panic.shuts_down() {
            return run();
        }
        let (result, failure) = watch_for_panic(task, run);
        if let Some(failure) = failure {
            self.failure.get_or_init(|| failure);
            self.close();
        }
        result
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// If a task's panic has closed the runtime: drops the other tasks, calls `clean_up`, and panics.
    /// The caller is inside the runtime, and holds no worker.
    #[track_caller]
    pub(crate) fn shut_down_if_failed(&self, clean_up: impl FnOnce()) {
        let Some(failure) = self.failure.get() else { return };
        shut_down(self, false, None);
        rt_task::contain(clean_up);
        let seed = self.config.seed.map(|seed| format!(", with RT_SEED={seed}"));
        // Other crates' tests expect the words before the colon.
        panic!(
            "a spawned task panicked and the runtime is configured to shut down on unhandled \
             panic: {failure}{}",
            seed.unwrap_or_default()
        );
    }
}
