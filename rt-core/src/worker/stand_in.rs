//! The task that stands in for the future of a `current_thread` `block_on`.

#![forbid(unsafe_code)]

use std::task::{Context, Poll};

use rt_task::{Class, inspect};

use super::Worker;
use crate::queue::RunQueues;

impl Worker<'_> {
    /// Polls the future, from inside its stand-in, which is no task to metrics or dumps.
    pub(super) fn poll_main(&self, cx: &mut Context<'_>) -> Poll<()> {
        // The worker is kept until the stand-in has finished, or until no task is polled again.
        let main = self.main.expect("a stand-in's worker has a future");
        // An inspection may lie inside the poll of the task that takes the dump.
        if inspect::own_waker(cx.waker()).is_none() {
            self.state.polling.hide_id();
        }
        main.borrow_mut()(cx).map(|()| self.disown_finish())
    }

    /// For a `LocalSet` whose most urgent tasks are these, and which is about to wake whatever polls it.
    pub(crate) fn resume_main_for(&self, class: Class, inner: &RunQueues) {
        if self.state.polling.task().is_none() {
            self.classes.resume_for(class, inner);
        }
    }

    /// Takes back the count of a stand-in's end, which is about to be made.
    pub(super) fn disown_finish(&self) {
        self.state.counters.finishes.add(1_u64.wrapping_neg());
    }
}
