//! One poll of one task, and the record that it leaves.

use rt_task::budget::Wait;
use rt_task::{Ran, Task};

use super::Worker;
use crate::diagnostics::observer::PollEnd;

impl Worker<'_> {
    #[inline(always)]
    pub(crate) fn poll(&self, task: Task) {
        self.station.tally.polls.add(1);
        self.station.polling.begin(task.label());
        self.countdown.update(|left| left.saturating_sub(1));
        let (id, queue_end) = (task.id(), self.queue.end());
        let ran = match self.scheduler.is_attended() {
            false => task.run(&self.station.roster),
            true => self.run_attended(task),
        };
        if !self.is_held() {
            return self.after_handing_on(ran);
        }
        self.station.polling.end();
        match ran {
            Ran::Waiting(Wait::Join) => self.note_join(id, queue_end),
            Ran::Waiting(_) => {}
            Ran::Finished => self.station.tally.finishes.add(1),
            Ran::Again { task, spent_budget } => {
                self.station.tally.budget_yields.add(spent_budget.into());
                self.last_yielder.set(Some(id));
                self.keep_order();
                self.queue.push(task);
            }
        }
    }

    /// Runs the task with an observer or a stall monitor looking on.
    #[inline(never)]
    fn run_attended(&self, task: Task) -> Ran {
        let (scheduler, label) = (self.scheduler, task.label());
        if let Some(monitor) = &scheduler.stall_monitor {
            monitor.rouse();
        }
        scheduler.observe(|observer| observer.poll_started(Some(self.index), label));
        let ran = task.run(&self.station.roster);
        let end = PollEnd::of(&ran);
        scheduler.observe(|observer| observer.poll_ended(Some(self.index), label, end));
        ran
    }

    /// The task has been through `block_in_place`, and the station is now another thread's.
    #[cold]
    fn after_handing_on(&self, ran: Ran) {
        match ran {
            Ran::Waiting(_) => {}
            Ran::Finished => self.scheduler.outside.note_finishes(1),
            Ran::Again { task, .. } => self.scheduler.inject(task),
        }
    }
}
