//! Taking work from siblings: when a worker has none, and when it has less than they do.

#![forbid(unsafe_code)]

use rt_task::{Class, Priority, clock};

use super::Worker;
use crate::policy::sharing::to_steal;
use crate::policy::tuning::{Nanos, SLICE, STUCK};
use crate::queue::{Lane, RunQueues};
use crate::reactor::Urgency;
use crate::scheduler::PROCESSORS;
use crate::scheduler::victims::Opening;

impl Worker<'_> {
    /// Returns once there may be a task in the queues, or the runtime has closed.
    #[inline(never)]
    pub(super) fn find_work(&self) {
        self.classes.pause();
        self.look();
        if self.backlog() > 0 {
            return;
        }
        self.classes.forget_debts();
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
        // microseconds. It stays counted as a searcher, so that the stream wakes nobody else. That
        // ends at a poll that is not tiny, after a slice of work, or when the worker is rescued.
        if !in_stream || self.classes.sum(|_, lanes| lanes.queues.len(Lane::Ready)) > 0 {
            self.stop_searching();
        }
        self.choose_clock();
    }

    /// Looks for work, and spins for a moment if spinning has lately found some. Returns whether it
    /// found any.
    fn search(&self) -> bool {
        let scheduler = self.scheduler;
        let searchers = scheduler.idle.start_searching(self.index);
        self.searching.set(true);
        if self.take_any_work() {
            return true;
        }
        // There is no spin if the worker has never had work, or if searchers would take over half
        // of the processors. Nor is there under a paused clock, which jumps to its next timer as
        // soon as we park.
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
        if self.has_injected() {
            self.take_injected();
        }
        self.backlog() > 0
            || self.has_siblings && self.victims(None).any(|at| self.steal(at, clock::now()))
    }

    pub(super) fn stop_searching(&self) {
        if self.searching.replace(false) {
            self.scheduler.stop_searching(self.index);
        }
    }

    /// At each look: evens out our lanes with one sibling's. A worker does so each time if the sibling
    /// has tasks of a higher priority than any here, or if all of those here have yielded. Otherwise it
    /// does so seldom, as the visit costs the sibling cache misses.
    pub(super) fn balance(&self, now: Nanos) {
        let is_listed = |above| self.scheduler.victims.iter(above, self.index, 0).next().is_some();
        if !is_listed(None) {
            return;
        }
        let top = self.classes.top().map(|(class, _)| class.priority());
        let outranks = |&at: &usize| self.scheduler.workers[at].queues.top_movable() > top;
        if top.is_some()
            && is_listed(top)
            && self.victims(top).filter(outranks).any(|victim| self.steal(victim, now))
        {
            return;
        }
        let yielders = self
            .classes
            .sum(|_, lanes| lanes.queues.len(Lane::Yielded) + lanes.queues.len(Lane::Overtaking));
        if self.backlog() > yielders && now < self.next_balance.get() {
            return;
        }
        self.next_balance.set(now + STUCK);
        let has_tasks = |&at: &usize| self.scheduler.workers[at].queues.top_movable().is_some();
        if let Some(victim) = self.victims(None).find(has_tasks) {
            self.steal(victim, now);
        }
    }

    fn victims(&self, above: Option<Priority>) -> impl Iterator<Item = usize> {
        let workers = self.scheduler.workers.len() as u32;
        let first = if cfg!(rt_loom) { 0 } else { rt_task::random_below(workers) };
        self.scheduler.victims.iter(above, self.index, first as usize)
    }

    /// Takes some of worker `index`'s tasks, if it is open, and returns whether there were any.
    fn steal(&self, index: usize, now: Nanos) -> bool {
        let scheduler = self.scheduler;
        let Some(opening) = scheduler.victims.enter(index) else { return false };
        let (stuck, mut stolen) = (scheduler.watchdog.overdue(index, now), 0);
        for class in Priority::ALL.map(|priority| Class::new(priority, false)) {
            if let Some(theirs) = scheduler.workers[index].queues.get(class) {
                stolen += self.even_out(class, theirs, stuck);
            }
        }
        self.state.counters.unstable.note_steal(stolen);
        match opening {
            Opening::Rescue => self.count_rescues(index, stolen as usize),
            Opening::Offer | Opening::Surplus => self.state.counters.steals.add(stolen),
        }
        stolen > 0
    }

    /// Steals from each lane of one class, and returns how many tasks that was.
    fn even_out(&self, class: Class, theirs: &RunQueues, stuck: Nanos) -> u64 {
        if theirs.backlog() == 0 {
            return 0;
        }
        // If it would wait behind a higher priority here, that counts as one more task ahead of it.
        // Otherwise a lone task could move from worker to worker for ever, and never run.
        let is_outranked =
            self.classes.top().is_some_and(|top| top.0.priority() > class.priority());
        let (lanes, mut stolen) = (self.classes.open(class), 0);
        for from in Lane::ALL {
            // Followers are urgent only during their event's slice, on its worker.
            let to = if from == Lane::Followers { Lane::Ready } else { from };
            let ours = lanes.ahead_in(to) + usize::from(is_outranked);
            if let count @ 1.. = to_steal(theirs.len(from), ours, stuck, self.poll_time.get()) {
                let end = lanes.queues.span(to).end;
                lanes.queues.take_from(theirs, from, to, count);
                stolen += lanes.queues.span(to).end - end;
            }
        }
        if stolen > 0 {
            lanes.reconsider();
        }
        stolen
    }
}
