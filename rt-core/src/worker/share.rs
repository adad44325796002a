//! When a busy worker lets others steal from it, and wakes them.
//!
//! Tasks stay with the worker that spawned or woke them, where they cost least. A worker *opens*
//! its queues to thieves only if its tasks are predicted to wait for longer than waking a sibling
//! takes.
//!
//! Tiny tasks are predicted to take no time, so they never add up to that. A worker that does not
//! run out of them makes an *offer* now and then, which lets one thief take half. If there is
//! lasting work for two, it then stays divided. When a prediction is wrong, [`super::watch`] steps
//! in.

#![forbid(unsafe_code)]

use rt_task::{Id, clock};

use super::Worker;
use crate::policy::sharing::helpers;
use crate::policy::tuning::{Nanos, OFFER_PERIOD, SLICE, WORTH_A_WAKE_UP};
use crate::scheduler::PROCESSORS;
use crate::scheduler::victims::Opening;

impl Worker<'_> {
    /// Before a poll of `task`, whose site predicts `work`: checks in with the watchdog or hands
    /// over, and shares the tasks that would wait. It is skipped for a tiny poll on a worker that
    /// the watchdog already watches.
    #[inline(never)]
    pub(super) fn prepare_for_poll(&self, task: Id, mut work: Nanos) {
        let now = self.classes.meter.now();
        self.timed.set((work != 0).then_some((Some(task), now)));
        if (1..SLICE).contains(&work) && self.scheduler.long_tasks.has(task) {
            work = SLICE;
            self.classes.meter.expect(work);
        }
        // After a wake-up or a long poll, a task that is alone has nothing queued behind it.
        // Handing over then costs less than setting the alarm for a near check-in, and the park
        // that follows would have to do it anyway.
        let is_alone = self.has_been_away.replace(work >= SLICE) && self.backlog() == 0;
        if work >= SLICE || is_alone {
            self.hand_over(now);
        } else {
            self.check_in(now, work);
        }
        if work != 0 {
            let movable = self.classes.movable();
            self.share(helpers(movable, work * movable as u64), now);
            self.stop_searching();
        }
    }

    /// A task that is predicted to do `work` has just been queued: shares it if it would wait long.
    /// It is skipped for a tiny task on a worker that the watchdog already watches.
    #[inline(never)]
    pub(super) fn consider_new_task(&self, work: Nanos) {
        let meter = &self.classes.meter;
        let mut wait = 0;
        // While events are being collected, `prepare_for_poll` is about to decide this anyway.
        if !self.classes.current().is_collecting() {
            wait = self.queued_work.replace(self.queued_work.get() + work);
            if meter.expected() >= WORTH_A_WAKE_UP {
                wait += (meter.now() + meter.expected()).saturating_sub(clock::now());
            }
        }
        if wait >= WORTH_A_WAKE_UP {
            self.share(helpers(self.classes.movable(), wait), meter.now());
        } else if !self.is_watched() && !self.state.polling.has_ended() {
            self.promise_to_check_in(clock::now());
        }
    }

    /// Opens the queues to thieves, and wakes siblings until so many `helpers` are searching.
    fn share(&self, helpers: usize, now: Nanos) {
        if helpers > 0 {
            self.open(Opening::Surplus, now, helpers as u64);
        }
    }

    fn open(&self, opening: Opening, now: Nanos, helpers: u64) {
        let scheduler = self.scheduler;
        scheduler.victims.open(self.index, opening, self.classes.top_movable());
        self.shared_at.set(now);
        self.stop_searching();
        // No more than this can run at once. Each that finds work wakes the next.
        let helpers = helpers.min(*PROCESSORS);
        let _ = (0..helpers).all(|_| scheduler.wake(scheduler.idle.notify(helpers)));
    }

    /// At each look: closes the queues once thieves have had time to come, and makes an offer if one
    /// is due.
    pub(super) fn review_sharing(&self, now: Nanos) {
        let victims = &self.scheduler.victims;
        if self.classes.current().has_deep_tree(&self.classes.meter) && self.classes.movable() > 0 {
            self.open(Opening::Offer, now, 1);
        } else if now >= self.shared_at.get() + SLICE {
            // An offer that nobody has taken stays open, since a sibling that is in a long poll may
            // want it later.
            if victims.opening(self.index) != Some(Opening::Offer) || self.classes.movable() < 2 {
                victims.close(self.index);
            }
            if now >= self.next_offer.get() {
                self.stop_searching();
                if self.classes.movable() > 1 {
                    self.next_offer.set(now + OFFER_PERIOD);
                    self.open(Opening::Offer, now, 1);
                }
            }
        } else if now >= self.next_listing.get() {
            // All workers read the priority that we are listed under, so it is lowered only now and
            // then.
            self.next_listing.set(now + OFFER_PERIOD);
            victims.lower(self.index, self.classes.top_movable());
        }
    }
}
