//! Ending a set when one of its tasks panics.

#![forbid(unsafe_code)]

use std::cell::{Cell, OnceCell};

use rt_task::{Id, watch_for_panic};

use crate::scheduler::unhandled_panic::UnhandledPanic;

#[derive(Default)]
pub(super) struct Failure {
    is_watching: Cell<bool>,
    has_run: Cell<bool>,
    /// Which task's panic has ended the set.
    cause: OnceCell<String>,
}

impl Failure {
    #[track_caller]
    pub(super) fn configure(&self, behavior: UnhandledPanic) {
        assert!(!self.has_run.get(), "this `LocalSet` has run: call `unhandled_panic` before that");
        self.is_watching.set(behavior.shuts_down());
    }

    /// Returns whether the set has failed.
    #[inline]
    pub(super) fn begin_run(&self) -> bool {
        self.has_run.set(true);
        self.cause.get().is_some()
    }

    #[inline]
    pub(super) fn is_watching(&self) -> bool {
        self.is_watching.get()
    }

    /// Has `run` poll `task`, and returns whether the set has failed.
    pub(super) fn watch(&self, task: Id, run: impl FnOnce()) -> bool {
        if let ((), Some(cause)) = watch_for_panic(task, run) {
            self.cause.get_or_init(|| cause);
        }
        self.cause.get().is_some()
    }

    /// For a set that has failed.
    pub(super) fn raise(&self) -> ! {
        // Other crates' tests expect the words before the colon.
        panic!(
            "a spawned task panicked and the LocalSet is configured to shutdown on unhandled panic: {}",
            self.cause.get().expect("the set has failed")
        );
    }
}
