//! The task that stands in for the future of a `current_thread` `block_on`.

use std::task::{Context, Poll};

use rt_task::Id;

use super::Worker;

/// How many polls a future that yields will wait for the queue to empty.
const MAX_DEFERENCE: u32 = 64;

impl Worker<'_> {
    /// Polls the future, from inside its stand-in, which is no task to metrics or dumps.
    pub(crate) fn poll_main(&self, cx: &mut Context<'_>) -> Poll<()> {
        // The worker is kept until the stand-in has finished, or until no task is polled again.
        let main = self.main.expect("a stand-in's worker has a future");
        let stand_in = self.station.polling.task().map(|label| label.id);
        self.station.polling.hide_id();
        if self.defers(stand_in) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let poll = main.borrow_mut()(cx);
        self.main_polled_at.set(self.station.polls());
        poll.map(|()| self.disown_finish())
    }

    /// A test yields to let things settle, so the future also waits for the tasks that were woken
    /// meanwhile. It keeps its turn among tasks that yield too.
    fn defers(&self, stand_in: Option<Id>) -> bool {
        self.last_yielder.take().is_some_and(|yielder| Some(yielder) == stand_in)
            && self.backlog() > 0
            && self.station.polls().wrapping_sub(self.main_polled_at.get()) < MAX_DEFERENCE
    }

    /// Takes back the count of a stand-in's end, which is about to be made.
    pub(crate) fn disown_finish(&self) {
        self.station.tally.finishes.add(1_u64.wrapping_neg());
    }
}
