//! Taking work from siblings: when a worker has none, and when it has less than they do.

#![forbid(unsafe_code)]

use rt_task::clock;

use super::Worker;
use crate::policy::sharing::to_steal;
use crate::policy::tuning::{Nanos, SLICE, STUCK};
use crate::queue::Lane;
use crate::reactor::Urgency;
use crate::scheduler::PROCESSORS;
use crate::scheduler::victims::Opening;

impl Worker<'_> {
    /// Returns once there may be a task in the queues, or the runtime has closed.
    #[inline(never)]
    pub(super) fn find_work(&self) {
        self.lanes.pause();
        self.look();
        if self.backlog() > 0 {
            return;
        }
        self.lanes.forget_debts();
        let mut in_stream = false;
        while self.backlog() == 0 && !self.scheduler.is_closed() {
            in_stream = self.search();
            if !in_stream {
                self.park();
            }
        }
        let now = clock::exact();
        self.note_busy_until(now);
        self.next_offer.set(now + SLICE);
        self.scheduler.wake(self.scheduler.idle.replace_listener());
        // A worker that keeps up with a stream of tiny injected tasks will be back for more within
        // microseconds. It stays a searcher, so that the stream wakes nobody else. That ends with a
        // poll that is not tiny, with a slice of work, or with its rescue.
        if !in_stream || self.state.queues.len(Lane::Ready) > 0 {
            self.stop_searching();
        }
        self.choose_clock();
    }

    /// Looks for work, and goes on looking for a moment if that has been paying.
    fn search(&self) -> bool {
        let scheduler = self.scheduler;
        let searchers = scheduler.idle.start_searching(self.index);
        self.searching.set(true);
        if self.take_any_work() {
            return true;
        }
        // A worker that has never had work expects none. Spinning searchers may take up half of the
        // processors. A paused clock waits for us to run out of work, so its next timer is due at once.
        if self.state.counters.polls.get() == 0
            || searchers > (*PROCESSORS / 2).max(1)
            || scheduler.is_paused() && scheduler.pool.is_idle()
        {
            return false;
        }
        let mut spinner = self.spinner.get();
        let found = spinner.spin(|| {
            self.take_any_work() || {
                self.poll_sockets(Urgency::Busy);
                self.backlog() > 0 || scheduler.is_closed()
            }
        });
        self.spinner.set(spinner);
        found
    }

    /// Takes injected tasks or else a sibling's, and returns whether there were any.
    pub(crate) fn take_any_work(&self) -> bool {
        if !self.scheduler.injection.is_empty() {
            self.take_injected();
        }
        self.backlog() > 0
            || self.has_siblings && self.victims().any(|at| self.steal(at, clock::now()))
    }

    pub(super) fn stop_searching(&self) {
        if self.searching.replace(false) {
            self.scheduler.stop_searching(self.index);
        }
    }

    /// At each look: evens out our lanes with one sibling's. A worker that has only tasks that yielded
    /// does so each time. Any other does so seldom, as the visit costs the sibling cache misses.
    pub(super) fn balance(&self, now: Nanos) {
        let queues = &self.state.queues;
        let yielders = queues.len(Lane::Yielded) + queues.len(Lane::Overtaking);
        if self.backlog() > yielders && now < self.next_balance.get() {
            return;
        }
        self.next_balance.set(now + STUCK);
        let has_tasks = |&at: &usize| self.scheduler.workers[at].queues.backlog() > 0;
        if let Some(victim) = self.victims().find(has_tasks) {
            self.steal(victim, now);
        }
    }

    fn victims(&self) -> impl Iterator<Item = usize> {
        let workers = self.scheduler.workers.len() as u32;
        let first = if cfg!(rt_loom) { 0 } else { rt_task::random_below(workers) };
        self.scheduler.victims.iter(self.index, first as usize)
    }

    /// Takes some of worker `index`'s tasks, if it is open, and returns whether there were any.
    fn steal(&self, index: usize, now: Nanos) -> bool {
        let (scheduler, ours) = (self.scheduler, &self.lanes.queues);
        let theirs = &scheduler.workers[index].queues;
        let Some(opening) = scheduler.victims.enter(index) else { return false };
        let (stuck, mut stolen) = (scheduler.watchdog.overdue(index, now), 0);
        for from in Lane::ALL {
            // Followers are urgent only for the slice that they have where they are.
            let to = if from == Lane::Followers { Lane::Ready } else { from };
            if let count @ 1.. =
                to_steal(theirs.len(from), self.lanes.ahead_in(to), stuck, self.poll_time.get())
            {
                let end = ours.span(to).end;
                ours.take_from(theirs, from, to, count);
                stolen += ours.span(to).end - end;
            }
        }
        match opening {
            Opening::Rescue => self.count_rescues(index, stolen as usize),
            Opening::Offer | Opening::Surplus => self.state.counters.steals.add(stolen),
        }
        if stolen > 0 {
            self.lanes.reconsider();
        }
        stolen > 0
    }
}
