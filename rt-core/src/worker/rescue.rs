//! Taking over the work of a worker that is stuck in a poll.
//!
//! This is what makes it safe to hand a task off without waking a sibling. The watcher makes a round
//! every period; when no worker is asleep, the busy ones do.

use std::time::{Duration, Instant};

use super::Worker;
use crate::reactor::{WATCH_PERIOD, Wait};
use crate::scheduler::patrol::Pace;
use crate::scheduler::station::Sharing;

impl Worker<'_> {
    /// `took` is the length of our last batch. A worker whose own polls are long is no rescuer.
    pub(super) fn patrol_between_batches(&self, now: Instant, took: Duration) {
        if now >= self.next_patrol.get() && took < WATCH_PERIOD {
            self.next_patrol.set(now + WATCH_PERIOD);
            self.patrol(now);
        }
    }

    pub(super) fn patrol(&self, now: Instant) {
        for (index, pace) in self.scheduler.patrol.round(&self.scheduler.stations, now) {
            if index != self.index {
                self.rescue(index, pace, now);
            }
        }
    }

    pub(crate) fn rescue(&self, index: usize, pace: Pace, now: Instant) {
        let victim = &self.scheduler.stations[index];
        // Until its batch ends, it calls a sibling for whatever it queues, and any searcher may steal.
        victim.set_sharing(Sharing::QueueAndSlot);
        if pace == Pace::Stuck {
            if let Some(task) = victim.queue.steal_slot() {
                self.queue.push(task);
            }
            self.queue.steal_from(&victim.queue, victim.queue.len());
        }
        self.serve_timers(index, now);
        if victim.poller.sources.any() {
            self.serve_descriptors(index, Wait::AsGuest);
        }
        self.scheduler.stop_searching(index);
        if victim.has_work_to_share() {
            self.scheduler.notify();
        }
    }
}
