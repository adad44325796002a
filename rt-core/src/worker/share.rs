//! When a busy worker lets others steal from it, and wakes them.
//!
//! Tasks stay with the worker that spawned or woke them, where they cost least, unless what is predicted
//! to run first would keep them waiting for longer than a wake-up takes. Tiny tasks never add up to
//! that, so a worker that does not run out of them offers half now and then: if there is lasting work
//! for two, it divides once and stays divided. When a prediction is wrong, [`super::watch`] steps in.

#![forbid(unsafe_code)]

use rt_task::{Id, clock};

use super::Worker;
use crate::policy::sharing::helpers;
use crate::policy::tuning::{Nanos, OFFER_PERIOD, SLICE, WORTH_A_WAKE_UP};
use crate::scheduler::PROCESSORS;
use crate::scheduler::victims::Opening;

impl Worker<'_> {
    /// Before a poll of `task`, whose site predicts `work`, unless that is none and the worker is watched.
    #[inline(never)]
    pub(super) fn prepare_for_poll(&self, task: Id, mut work: Nanos) {
        let now = self.classes.meter.now();
        self.timed.set((work != 0).then_some((Some(task), now)));
        if (1..SLICE).contains(&work) && self.scheduler.long_tasks.has(task) {
            work = SLICE;
            self.classes.meter.expect(work);
        }
        // After a wake-up or a long poll, a task that is alone has nothing waiting behind it. Handing
        // over is then cheaper than a near alarm, and has to be done before a park anyway.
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

    /// A task with `work` to do has just been queued, unless that is none and the worker is watched.
    #[inline(never)]
    pub(super) fn consider_new_task(&self, work: Nanos) {
        let meter = &self.classes.meter;
        let mut wait = 0;
        // Between polls there is no hurry: the next one is prepared for.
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

    /// Opens the queues, and sees to it that so many `helpers` are searching.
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
        // More could not run at once. Each that finds work wakes the next.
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
            // An offer stands, since a sibling that is in a long poll may want it.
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
            // All workers read the listing, so it does not follow every task that comes and goes.
            self.next_listing.set(now + OFFER_PERIOD);
            victims.lower(self.index, self.classes.top_movable());
        }
    }
}
