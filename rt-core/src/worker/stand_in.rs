//! The task that stands in for the future of a `current_thread` `block_on`.

#![forbid(unsafe_code)]

use std::task::{Context, Poll};

use rt_task::{Class, inspect};

use super::Worker;
use crate::queue::RunQueues;

impl Worker<'_> {
    /// Polls the future from inside its stand-in, which metrics and dumps do not count as a task.
    pub(super) fn poll_main(&self, cx: &mut Context<'_>) -> Poll<()> {
        // The worker is kept until the stand-in has finished, or until no task is polled again.
        let main = self.main.expect("a stand-in's worker has a future");
        // A dump's extra poll may be nested in the poll of the task that takes the dump, whose id
        // must stay.
        if inspect::own_waker(cx.waker()).is_none() {
            self.state.polling.hide_id();
        }
        main.borrow_mut()(cx).map(|()| self.disown_finish())
    }

    /// Called by a `LocalSet` that is about to wake whatever polls it. If that is the stand-in, it
    /// is queued as the set's most urgent tasks would be, which are of `class`, in `inner`.
    pub(crate) fn resume_main_for(&self, class: Class, inner: &RunQueues) {
        if self.state.polling.task().is_none() {
            self.classes.resume_for(class, inner);
        }
    }

    /// Subtracts one from the count of finished tasks, to cancel out the stand-in's end, which is
    /// about to be counted.
    pub(super) fn disown_finish(&self) {
        self.state.counters.finishes.add(1_u64.wrapping_neg());
    }
}
