//! When a busy worker calls a sibling.
//!
//! Coarse work is shared as soon as there is enough to spare. Fine work stays where it is, except that
//! a worker which always has a backlog offers half of it now and then: if there is lasting work for
//! two, it divides once and stays divided.

use std::time::{Duration, Instant};

use super::Worker;
use crate::reactor::now;
use crate::scheduler::station::Sharing;

/// How long a worker that has found work is busy before its first offer. This is how fast fine work
/// spreads from each worker to the next.
pub(super) const FIRST_OFFER: Duration = Duration::from_micros(100);
/// The time between later offers, which bounds what they cost when they don't help.
const OFFER_PERIOD: Duration = Duration::from_millis(1);
/// A coarse backlog that will take less than this is run sooner than a sleeper can be woken for it,
/// counting what that costs both. A worker that is searching already may still steal it.
const WORTH_A_WAKE_UP: Duration = Duration::from_micros(50);
/// The same, for a worker that has time to spare over all, and meets a burst of events.
const WORTH_UNPACKING: Duration = Duration::from_micros(500);
/// After this many batches with nothing to share, the queue is secluded. Each attempt costs a system
/// call, and each rescue from a secluded queue interrupts every other thread.
const SECLUDE_AFTER: u32 = 16;

impl Worker<'_> {
    /// At the start of a batch: secludes the queue, unless thieves are welcome to it.
    pub(super) fn update_seclusion(&self, sharing: Sharing) {
        if sharing != Sharing::Nothing {
            self.expect_thieves();
        } else if self.unshared_batches.replace(self.unshared_batches.get() + 1) >= SECLUDE_AFTER {
            self.unshared_batches.set(0);
            self.queue.set_secluded(!self.station.has_offer());
        }
    }

    fn expect_thieves(&self) {
        self.unshared_batches.set(0);
        self.queue.set_secluded(false);
    }

    /// A poll has filled the slot, and our work is coarse.
    #[inline(never)]
    pub(super) fn share_new_task(&self) {
        let again = self.grain.borrow().has_filled_slot();
        let surplus = self.station.queue.len() > 0 && (again || !self.keeps_work());
        if surplus || self.station.sharing() == Sharing::QueueAndSlot {
            self.call_sibling();
        }
        self.grain.borrow_mut().note_slot_filled(now);
        self.countdown.set(0);
    }

    /// Between polls: shares what we are not about to run.
    pub(super) fn share_backlog(&self, now: Instant) {
        let (coarse, backlog) = (self.station.sharing() != Sharing::Nothing, self.backlog());
        if self.dive.is_deep() {
            self.expect_thieves();
            self.station.set_offer(true);
            return self.call_sibling();
        }
        if !coarse && now < self.next_offer.get() {
            return;
        }
        let work = self.backlog_time();
        let kept = work < WORTH_UNPACKING && self.keeps_work();
        let pressing = coarse && backlog > 1 && work >= WORTH_A_WAKE_UP;
        if !kept && (pressing || self.make_offer(now)) {
            self.call_sibling();
        } else {
            self.stop_searching();
        }
    }

    /// Lets one thief take half of the queue, if an offer is due.
    fn make_offer(&self, now: Instant) -> bool {
        if now < self.next_offer.get() {
            return false;
        }
        self.next_offer.set(now + OFFER_PERIOD);
        let offer = self.backlog() > 1
            && (!self.grain.borrow().is_tightly_knit()
                || self.scheduler.offers.allow(now, self.scheduler.idle.awake()));
        if offer {
            self.expect_thieves();
        }
        self.station.set_offer(offer);
        offer
    }

    pub(super) fn call_sibling(&self) {
        self.stop_searching();
        if let Some(call) = self.scheduler.idle.call() {
            rt_task::as_overhead(|| self.scheduler.wake(call));
        }
    }

    pub(super) fn stop_searching(&self) {
        if self.searching.replace(false) {
            rt_task::as_overhead(|| self.scheduler.stop_searching(self.index));
        }
    }
}
