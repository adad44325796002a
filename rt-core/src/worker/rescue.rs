//! Taking over the work of a worker that is stuck in a poll.
//!
//! This is what makes it safe to hand a task off without waking a sibling. The watcher makes a round
//! every period; when no worker is asleep, the busy ones do.

use std::time::Instant;

use super::Worker;
use crate::reactor::{WATCH_PERIOD, Wait};
use crate::scheduler::patrol::Pace;
use crate::scheduler::station::Sharing;

impl Worker<'_> {
    pub(super) fn patrol(&self, now: Instant) {
        for (index, pace) in self.scheduler.patrol.round(&self.scheduler.stations, now) {
            if index != self.index {
                self.rescue(index, pace, now);
            }
        }
    }

    pub(crate) fn rescue(&self, index: usize, pace: Pace, now: Instant) {
        let (victim, backlog) = (&self.scheduler.stations[index], self.backlog());
        // Until its batch ends, it calls a sibling for whatever it queues, and any searcher may steal.
        victim.set_sharing(Sharing::QueueAndSlot);
        if pace == Pace::Stuck {
            if let Some(task) = victim.queue.steal_slot() {
                self.queue.push(task);
            }
            // To a rescuer whose own polls are long everyone looks stuck, and a queue is no better off here.
            let slow = self.last_batch.get() >= WATCH_PERIOD && backlog > 0;
            self.queue.steal_from(&victim.queue, if slow { 1 } else { victim.queue.len() });
        }
        self.serve_timers(index, now);
        if victim.poller.sources.any() {
            self.serve_descriptors(index, Wait::AsGuest);
        }
        self.station.tally.rescues.add(self.backlog().saturating_sub(backlog) as u64);
        self.scheduler.stop_searching(index);
        if victim.has_work_to_share() {
            self.scheduler.notify();
        }
    }
}
