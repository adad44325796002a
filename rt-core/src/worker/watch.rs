//! Seeing to it that nothing waits behind a long poll.
//!
//! Before a poll that is predicted to be long, a worker *hands over*: it posts its next timer's
//! deadline for its siblings, lets the pollers wake them, and shares its tasks. Before any other
//! poll it *checks in* with the [watchdog](crate::scheduler::watchdog). If that finds it stuck, a
//! sibling *rescues* it, by doing the same three things for it.

#![forbid(unsafe_code)]

use std::time::Instant;

use rt_task::Id;

use super::Worker;
use crate::policy::sharing::time_to_check_in;
use crate::policy::tuning::{LOOK, Nanos, SLICE, STUCK, STUCK_ON_WAKING};
use crate::scheduler::victims::Opening;
use crate::scheduler::watchdog;

impl Worker<'_> {
    #[inline(always)]
    pub(super) fn is_watched(&self) -> bool {
        watchdog::is_watched(self.watch_state)
    }

    /// Whether this worker's timers will be fired on time even if nobody is told of a new one.
    pub(crate) fn covers_its_timers(&self) -> bool {
        !self.has_siblings || self.is_watched()
    }

    /// After a poll of `task` that was timed by itself.
    pub(super) fn note_poll(&self, task: Option<Id>, time: Nanos) {
        if let Some(task) = task {
            self.scheduler.long_tasks.record(task, time >= SLICE);
        }
        if time > STUCK && !self.has_been_away.get() {
            self.scheduler.watchdog.make_wary(self.classes.meter.now());
        }
    }

    /// At each look: renews our check-in, and checks on the siblings if that is due. `busy` is the
    /// time since the last look.
    pub(super) fn keep_watch(&self, now: Nanos, busy: Nanos) {
        // A worker that has handed over stays unwatched, since its next poll may be long too.
        if self.scheduler.victims.opening(self.index) == Some(Opening::Rescue) || self.is_watched()
        {
            if busy > STUCK {
                self.scheduler.watchdog.make_wary(now);
            }
            self.promise_to_check_in(now);
        }
        self.make_round_if_due(now, 0);
    }

    /// Before a poll that is expected to do `work`.
    pub(super) fn check_in(&self, now: Nanos, work: Nanos) {
        self.promise_to_check_in(now);
        self.make_round_if_due(now, work);
    }

    pub(super) fn promise_to_check_in(&self, now: Nanos) {
        let is_wary = self.scheduler.watchdog.is_wary(now);
        self.check_in_by(now, time_to_check_in(now.saturating_sub(self.woke_at.get()), is_wary));
    }

    /// Even while workers are wary, one that has just woken gets the long deadline until its first
    /// poll, before which it may well hand over.
    pub(super) fn check_in_on_waking(&self, now: Nanos) {
        self.has_been_away.set(self.scheduler.watchdog.is_wary(now));
        self.check_in_by(now, STUCK_ON_WAKING);
    }

    fn check_in_by(&self, now: Nanos, time: Nanos) {
        let watchdog = &self.scheduler.watchdog;
        // While a posted timer is due, the alarm would ring at once. The worker that fires that
        // timer sets it.
        if watchdog.check_in(self.index, now + time) && self.scheduler.deadlines.next() > now {
            self.scheduler.set_alarm();
        }
    }

    /// Makes the watchdog's round of checks if it is due. If some worker is parked, the round is
    /// made early, so that the alarm is pushed back before it wakes that worker: now, if the look
    /// after a poll of `work` might be too late.
    pub(super) fn make_round_if_due(&self, now: Nanos, work: Nanos) {
        let next = self.scheduler.watchdog.next_round();
        if now + work + 2 * LOOK >= next && (now >= next || self.scheduler.idle.parked() > 0) {
            self.make_round(now);
        }
    }

    /// Keeps the alarm from ringing for this worker, which the watchdog has just stopped watching.
    /// Moving the alarm can cost as much as a wake-up, so that is left to the next worker that
    /// parks or hands over, if one is expected before it rings.
    pub(super) fn release_alarm(&self, now: Nanos) {
        let (scheduler, round) = (self.scheduler, self.scheduler.watchdog.next_round());
        if scheduler.watchdog.note_departure(now) < round && round <= scheduler.deadlines.next() {
            scheduler.set_alarm();
        } else {
            self.make_round(now);
        }
    }

    fn make_round(&self, now: Nanos) {
        for index in self.scheduler.watchdog.round(now) {
            if index != self.index {
                self.rescue(index);
            }
        }
        self.scheduler.set_alarm();
    }

    /// Leaves our timers and the pollers to the other workers.
    pub(super) fn hand_over(&self, now: Nanos) {
        let scheduler = self.scheduler;
        scheduler.reactor.arm();
        let deadline = scheduler
            .services
            .deadlines()
            .and_then(|_| self.fire_timers(self.index, Instant::now()));
        scheduler.post_deadline(self.index, deadline);
        if scheduler.watchdog.excuse(self.index, now + STUCK) && scheduler.idle.parked() > 0 {
            self.release_alarm(now);
        } else if deadline.is_some() {
            scheduler.set_alarm();
        }
    }

    /// Hands over on behalf of the stuck worker `index`, and opens its queues to thieves.
    pub(crate) fn rescue(&self, index: usize) {
        let (scheduler, backlog) = (self.scheduler, self.backlog());
        scheduler.reactor.arm();
        scheduler.post_deadline(index, self.fire_timers(index, Instant::now()));
        self.count_rescues(index, self.backlog().saturating_sub(backlog));
        let top = || scheduler.workers[index].queues.top_movable();
        scheduler.victims.open(index, Opening::Rescue, top().unwrap_or_default());
        scheduler.stop_searching(index);
        self.next_balance.set(0);
        if top().is_some() {
            scheduler.notify();
        }
    }

    /// A worker that is overdue between polls has only lost its processor, which is no task's fault.
    pub(super) fn count_rescues(&self, index: usize, tasks: usize) {
        if self.scheduler.workers[index].polling.get().is_some() {
            self.state.counters.rescues.add(tasks as u64);
        }
    }
}
