//! A worker's sleep in its poller. [`crate::scheduler::idle`] says why no wake-up is lost.

use std::time::{Duration, Instant};

use super::Worker;
use crate::reactor::{WATCH_RESPITE, Wait, now};
use crate::scheduler::config::run_hook;
use crate::scheduler::idle::Duty;

/// After a sleep this long, what was known about the work is stale.
const LONG_SLEEP: Duration = Duration::from_micros(250);
/// One long sleep sets the tone for the next eight or so.
pub(super) const LONGEST_REMEMBERED: Duration = Duration::from_millis(4);

impl Worker<'_> {
    /// Sleeps until there may be work. Timers and descriptors that wake no task of ours don't end it.
    pub(super) fn sleep(&self) {
        let scheduler = self.scheduler;
        self.queue.trim();
        if self.recent_sleep.get() > LONG_SLEEP {
            rt_task::cache::trim();
        }
        self.in_order(|| run_hook(scheduler.config.on_park.as_ref()));
        if self.backlog() == 0 {
            let (since, is_open) = (now(), self.station.poller.is_open());
            self.lie_down(since);
            self.station.tally.parks.add(1);
            while self.prepare_to_wait(is_open) && self.doze() {}
            self.station.tally.parks.add(1);
            scheduler.update_watch(scheduler.idle.get_up(self.index));

            let now = now();
            self.plan_io(now);
            self.last_batch.set(Duration::ZERO);
            let slept = LONGEST_REMEMBERED.min(now - since);
            self.recent_sleep.update(|recent| slept.max(recent - recent / 8));
            if slept > LONG_SLEEP {
                self.grain.borrow_mut().doubt();
            }
        }
        self.in_order(|| run_hook(scheduler.config.on_unpark.as_ref()));
    }

    /// Stopping the watch and starting it again costs two system calls. So if we are the last awake,
    /// and expect work again soon, we only see to it that the next round does not come first.
    fn lie_down(&self, now: Instant) {
        let quiet = self.recent_sleep.get() > WATCH_RESPITE;
        match self.scheduler.idle.lie_down(self.index, quiet) {
            Some(watcher) if !quiet => self.scheduler.stations[watcher].poller.put_off_round(now),
            dismissed => self.scheduler.update_watch(dismissed),
        }
    }

    /// The last look for work, by a worker that has lain down. If there is none it sets the alarm,
    /// and returns true. `is_open` is what the poller said before it lay down.
    pub(super) fn prepare_to_wait(&self, is_open: bool) -> bool {
        let (scheduler, poller) = (self.scheduler, &self.station.poller);
        let deadlines = scheduler.services.deadlines().filter(|_| scheduler.is_current_thread());
        // Read before the look for work, as a job wakes its joiner before the pool goes idle.
        let may_skip = deadlines.filter(|_| scheduler.blocking.is_idle());
        if scheduler.is_closed() || scheduler.has_work_for(self.index) {
            return false;
        }

        // A deadline set from now on by another thread is added to the one that we find.
        poller.forget_deadline();
        let deadline = self.serve_timers(self.index, now());
        if self.backlog() > 0 {
            return false;
        }
        if let Some(deadlines) = may_skip
            && deadlines.is_paused()
        {
            if poller.sources.any() {
                // A guest leaves a wake-up in place, and we may have been called since we lay down.
                self.serve_descriptors(self.index, Wait::AsGuest);
            }
            if self.backlog() > 0 || self.in_order(|| scheduler.services.skip_ahead()) {
                return false;
            }
        }
        if !is_open {
            poller.open_or_nap();
            return false;
        }

        let deadline = deadline.into_iter().chain(self.patience_ends()).min();
        poller.set_alarm(deadline, || self.has_siblings() && scheduler.idle.is_watcher(self.index));
        true
    }

    /// Waits for one round of events, and returns whether to sleep on.
    fn doze(&self) -> bool {
        self.station.set_asleep(true);
        self.serve_descriptors(self.index, Wait::Yes);
        self.station.set_asleep(false);

        match self.scheduler.idle.duty(self.index) {
            Duty::Search => return false,
            Duty::Watch => self.patrol(now()),
            Duty::Sleep => {}
        }
        self.backlog() == 0
    }
}
