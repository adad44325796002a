//! One poll of one task, and the record that it leaves.

#![forbid(unsafe_code)]

use rt_task::budget::Wait;
use rt_task::{Id, Ran, Task};

use super::Worker;
use crate::lanes::Lanes;
use crate::queue::{Arrival, Lane, RunQueues};

impl Worker<'_> {
    #[inline(always)]
    pub(crate) fn poll(&self, (task, lanes): (Task, &Lanes<&RunQueues>)) {
        let (classes, state) = (&self.classes, self.state);
        let work = classes.begin(&task);
        if self.has_siblings && (work != 0 || !self.is_watched()) {
            self.prepare_for_poll(task.id(), work);
        }
        state.counters.polls.add(1);
        state.counters.unstable.note_poll(&task);
        state.polling.begin(task.info());
        let (id, first_queued) = (task.id(), lanes.queues.span(Lane::Ready).end);
        let ran = match self.scheduler.observers.any() {
            false => task.run_noting_end(&state.owned_tasks, move || self.note_end(id)),
            true => self.run_observed(task),
        };
        if !self.is_held() {
            return self.after_handing_off(ran);
        }
        state.polling.end();
        match ran {
            Ran::Waiting(waits) if waits.has(Wait::Join) => {
                lanes.note_join(id, first_queued, &classes.meter)
            }
            Ran::Waiting(_) => {}
            Ran::Finished => {
                self.timed.update(|timed| timed.map(|(_, start)| (None, start)));
                lanes.note_finish(&classes.meter);
            }
            Ran::Again { task, .. } if !self.may_run(&task) => self.forward(task),
            Ran::Again { task, spent_budget } => {
                state.counters.unstable.note_wake(&task);
                state.counters.budget_yields.add(spent_budget.into());
                classes.push_again(task, spent_budget);
                if classes.has_lone_yielder() {
                    self.look_for_company();
                }
            }
        }
        if let Some(look_is_due) = classes.end() {
            self.between_polls(look_is_due);
        }
    }

    /// Counts a task's end. This comes before its handle resolves, so that whoever has joined it
    /// finds it in no dump.
    #[inline(always)]
    fn note_end(&self, task: Id) {
        if self.is_held() {
            self.state.polling.note_ended(task);
            self.state.counters.finishes.add(1);
        } else {
            self.scheduler.outside.note_finish();
        }
    }

    /// Runs the task with an observer, hooks or a stall monitor looking on, or to see whether it panics.
    #[inline(never)]
    fn run_observed(&self, task: Task) -> Ran {
        let (observers, info) = (&self.scheduler.observers, task.info());
        if let Some(monitor) = &self.scheduler.stall_monitor {
            monitor.rouse();
        }
        let hooks = observers.hooks().filter(|_| !task.is_stand_in());
        let step = |task: Task| {
            let run = || task.run_noting_end(&self.state.owned_tasks, || self.note_end(info.id));
            self.scheduler.close_on_panic(info.id, run)
        };
        let run = || observers.around_poll(Some(self.index), task, step);
        match hooks {
            Some(hooks) => hooks.around_poll(self.index, info, run),
            None => run(),
        }
    }

    /// The task has been through `block_in_place`, and the worker is now another thread's.
    #[cold]
    fn after_handing_off(&self, ran: Ran) {
        match ran {
            Ran::Waiting(_) | Ran::Finished => {}
            Ran::Again { task, .. } => self.scheduler.inject(Arrival::Spawned, task),
        }
    }
}
