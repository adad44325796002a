//! When a worker's timers are worth firing together.
//!
//! Waking a worker costs as much as firing a hundred timers. So one that has thousands of timers, and
//! deadlines that come thick and fast, *rests*: it fires none for a while after firing some, and
//! then fires all that are due. Timers that are few, or far apart, are on time. A crowd that is spread
//! over several workers counts as a whole, or each would wake for every one of its own.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::monotonic::Nanos;

/// The rest that firing one timer earns. Deadlines that are further apart are not delayed.
const PER_FIRED: Nanos = 50_000;
/// How much rest can be saved up for each timer on the wheel.
const PER_WAITING: Nanos = 100;
/// The longest rest, and so the most that batching delays a timer.
const LONGEST: Nanos = 1_000_000;
/// The limit on rest shrinks this many times slower than time passes, so that the last of a crowd of
/// timers do not cost a wake-up each.
const MEMORY: u64 = 128;
/// How often a worker that is firing timers looks at its siblings' crowds, and how lately they must
/// have fired to count.
const RECOUNT: Nanos = 4_000_000;
/// A worker with fewer timers than this is part of no crowd.
const FEW: u64 = 32;

/// A worker and its rescuer may both write here. A lost update only changes the length of one rest.
#[derive(Default)]
pub(crate) struct Rest {
    until: AtomicU64,
    /// When the limit on rest will have shrunk to nothing.
    crowded_until: AtomicU64,
    /// How many timers were left when it last fired some, and when that was.
    waiting: AtomicU64,
    fired_at: AtomicU64,
    /// How many times its own the whole crowd was, and when that was counted.
    spread: AtomicU64,
    counted_at: AtomicU64,
}

impl Rest {
    /// The real time before which no timer should fire.
    pub(crate) fn until(&self) -> Nanos {
        self.until.load(Relaxed)
    }

    /// `all` has every worker's rest, this one included.
    pub(crate) fn earn<'a>(
        &self,
        now: Nanos,
        fired: usize,
        waiting: usize,
        all: impl Iterator<Item = &'a Self>,
    ) {
        let spread = self.spread(now, waiting as u64, all);
        let limit = LONGEST.min(waiting as u64 * spread * PER_WAITING);
        let crowded_until = self.crowded_until.load(Relaxed).max(now + limit * MEMORY);
        self.crowded_until.store(crowded_until, Relaxed);
        let earned = self.until().max(now) + fired as u64 * spread * PER_FIRED;
        self.until.store(earned.min(now + (crowded_until - now) / MEMORY), Relaxed);
    }

    fn spread<'a>(&self, now: Nanos, waiting: u64, all: impl Iterator<Item = &'a Self>) -> u64 {
        self.waiting.store(waiting, Relaxed);
        self.fired_at.store(now, Relaxed);
        if waiting < FEW {
            return 1;
        }
        if now >= self.counted_at.load(Relaxed) + RECOUNT {
            let firing = all.filter(|rest| now < rest.fired_at.load(Relaxed) + RECOUNT);
            // A larger crowd elsewhere says nothing of how thick ours comes.
            let total: u64 = firing.map(|rest| rest.waiting.load(Relaxed).min(waiting)).sum();
            self.spread.store((total + waiting / 2) / waiting, Relaxed);
            self.counted_at.store(now, Relaxed);
        }
        self.spread.load(Relaxed).max(1)
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    /// Serves a deadline every `gap` for 50 ms from `start`. Gives the wake-ups and the worst delay.
    fn serve(rest: &Rest, start: Nanos, gap: Nanos, waiting: usize) -> (u64, Nanos) {
        let (mut next, mut wake_ups, mut worst) = (start, 0, 0);
        while next < start + 50_000_000 {
            let now = next.max(rest.until());
            let fired = (now - next) / gap + 1;
            rest.earn(now, fired as usize, waiting, [rest].into_iter());
            (wake_ups, worst) = (wake_ups + 1, worst.max(now - next));
            next += fired * gap;
        }
        (wake_ups, worst)
    }

    #[test]
    fn timers_that_are_few_or_far_apart_are_on_time() {
        assert_eq!(serve(&Rest::default(), 0, 50_000, 1_000_000).1, 0);
        assert!(serve(&Rest::default(), 0, 1000, 500).1 <= 50_000);
    }

    #[test]
    fn a_crowd_that_is_spread_over_workers_earns_each_the_rest_of_the_whole() {
        let rests: [Rest; 8] = Default::default();
        let rest_after = |now, firing: usize| {
            rests[..firing].iter().for_each(|rest| rest.earn(now, 3, 2500, rests.iter()));
            rests[0].until() - now
        };
        assert_eq!(rest_after(RECOUNT, 1), 3 * PER_FIRED);
        rest_after(2 * RECOUNT - 1, 8);
        assert_eq!(rest_after(2 * RECOUNT, 8), LONGEST);
        assert_eq!(rest_after(4 * RECOUNT, 1), 3 * PER_FIRED);
    }

    #[test]
    fn a_crowd_is_batched_and_then_forgotten() {
        let rest = Rest::default();
        let (wake_ups, worst) = serve(&rest, 0, 1000, 50_000);
        assert!(wake_ups < 55 && worst <= LONGEST);
        assert!(serve(&rest, 200_000_000, 1000, 500).1 <= 50_000);
    }
}
