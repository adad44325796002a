//! Finding a worker that is stuck in a poll, by a dead man's switch.
//!
//! A *watched* worker keeps *checking in*: it stores a deadline by which it will do so again. A
//! *round* compares those deadlines with the time. The reactor's timer, the *alarm*, is set to the
//! earliest, and a busy worker that finds that near makes a round, and pushes the alarm back. So
//! while all is well no thread wakes. If the alarm does ring, the parked worker that it wakes makes
//! the round, and finds who is overdue.
//!
//! A stuck worker is reported twice, and is then left alone until it checks in again. It does that
//! whenever it queues a task and sees that it is not watched. No fence orders this, so it may miss
//! the first report just as the rescuer misses the new task. By the second report, milliseconds
//! later, the rescuer can see that task.
//!
//! A round visits only the workers that were watched at the last one, or have been since.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;
use rt_task::loom::Mutex;
use rt_task::loom::atomic::AtomicU8;
use rt_task::loom::atomic::Ordering::Relaxed;

use crate::padded::Padded;
use crate::policy::tuning::{Nanos, STUCK_ON_WAKING, WARY};

// A worker's state. It is in the list unless it is `UNLISTED`, and it enters or leaves that state
// only under the list's lock.
const WATCHED: u8 = 0;
/// It has been reported once.
const STUCK: u8 = 1;
/// It no longer needs watching.
const EXCUSED: u8 = 2;
const UNLISTED: u8 = 3;

pub(crate) struct Watchdog {
    workers: Padded<Watch>,
    /// Each listed worker, and when it was last reported.
    list: CachePadded<Mutex<Vec<(usize, Nanos)>>>,
    /// When a listed worker may next be overdue. It is written under the lock.
    next_round: AtomicU64,
    wary_until: AtomicU64,
    /// The last two times that a worker parked or handed over, the later first. A race only spoils a guess.
    departures: CachePadded<[AtomicU64; 2]>,
}

struct Watch {
    state: AtomicU8,
    /// A stale value only makes a round come early or late, until the worker's next check-in.
    deadline: AtomicU64,
}

impl Watch {
    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, Relaxed, Relaxed).is_ok()
    }
}

impl Watchdog {
    pub(crate) fn new(workers: usize) -> Self {
        let watch =
            |_| Watch { state: AtomicU8::new(UNLISTED), deadline: AtomicU64::new(0) }.into();
        Self {
            workers: (0..workers).map(watch).collect(),
            list: CachePadded::default(),
            next_round: AtomicU64::new(Nanos::MAX),
            wary_until: AtomicU64::new(0),
            departures: CachePadded::default(),
        }
    }

    /// For a worker's fast path: the state that [`is_watched`] reads.
    pub(crate) fn state_of(&self, worker: usize) -> &AtomicU8 {
        &self.workers[worker].state
    }

    #[inline]
    pub(crate) fn next_round(&self) -> Nanos {
        self.next_round.load(Relaxed)
    }

    /// For how long `worker` has been overdue, whether or not it is watched.
    pub(crate) fn overdue(&self, worker: usize, now: Nanos) -> Nanos {
        now.saturating_sub(self.workers[worker].deadline.load(Relaxed))
    }

    /// `worker` will check in again by `deadline`. Returns whether the next round is now sooner.
    #[inline]
    #[must_use]
    pub(crate) fn check_in(&self, worker: usize, deadline: Nanos) -> bool {
        let watch = &self.workers[worker];
        watch.deadline.store(deadline, Relaxed);
        let is_listed = is_watched(&watch.state) || watch.change(EXCUSED, WATCHED);
        (!is_listed || deadline < self.next_round()) && self.enlist(worker, deadline)
    }

    fn enlist(&self, worker: usize, deadline: Nanos) -> bool {
        let mut list = self.list.lock();
        if self.workers[worker].state.swap(WATCHED, Relaxed) == UNLISTED {
            list.push((worker, 0));
        }
        self.next_round.fetch_min(deadline, Relaxed) > deadline
    }

    /// Stops watching `worker`, which has parked or handed its timers and sockets over. It is
    /// expected back by `deadline`. Returns whether it was being watched, so that a round would now
    /// take it off the list.
    #[inline]
    pub(crate) fn excuse(&self, worker: usize, deadline: Nanos) -> bool {
        let watch = &self.workers[worker];
        watch.deadline.store(deadline, Relaxed);
        watch
            .state
            .fetch_update(Relaxed, Relaxed, |state| (state < EXCUSED).then_some(EXCUSED))
            .is_ok()
    }

    /// Notes a *departure*: a worker is about to park or hand over. Returns when the next is
    /// expected. That goes by the longer of the last two gaps, since one event often causes two
    /// departures in quick succession.
    pub(crate) fn note_departure(&self, now: Nanos) -> Nanos {
        let last = self.departures[0].swap(now, Relaxed);
        let earlier = self.departures[1].swap(last, Relaxed);
        now + now.saturating_sub(last).max(last.saturating_sub(earlier))
    }

    /// Makes a round, and returns the workers that are stuck.
    pub(crate) fn round(&self, now: Nanos) -> Vec<usize> {
        let (mut list, mut stuck, mut next) = (self.list.lock(), Vec::new(), Nanos::MAX);
        list.retain_mut(|(worker, reported)| {
            let watch = &self.workers[*worker];
            let deadline = watch.deadline.load(Relaxed);
            // A change fails if the worker has just made another, and then it is looked at again.
            let due = loop {
                match watch.state.load(Relaxed) {
                    WATCHED if deadline > now => break deadline,
                    WATCHED if watch.change(WATCHED, STUCK) => {
                        *reported = now;
                        stuck.push(*worker);
                        break now + STUCK_ON_WAKING;
                    }
                    STUCK if *reported + STUCK_ON_WAKING > now => {
                        break *reported + STUCK_ON_WAKING;
                    }
                    state @ (STUCK | EXCUSED) if watch.change(state, UNLISTED) => {
                        stuck.extend((state == STUCK).then_some(*worker));
                        return false;
                    }
                    _ => {}
                }
            };
            next = next.min(due);
            true
        });
        self.next_round.store(next, Relaxed);
        stuck
    }

    /// Whether some poll that should have been quick has lately been long.
    #[inline]
    pub(crate) fn is_wary(&self, now: Nanos) -> bool {
        now < self.wary_until.load(Relaxed)
    }

    pub(crate) fn make_wary(&self, now: Nanos) {
        // All workers read it, so it is seldom written.
        if !self.is_wary(now + WARY / 2) {
            self.wary_until.store(now + WARY, Relaxed);
        }
    }
}

/// Whether the worker with this [state](Watchdog::state_of) would be found if it were stuck.
#[inline(always)]
pub(crate) fn is_watched(state: &AtomicU8) -> bool {
    state.load(Relaxed) == WATCHED
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn rounds_move_on_while_workers_check_in_and_end_when_all_are_excused() {
        let watchdog = Watchdog::new(512);
        assert!(watchdog.check_in(7, 200) && !watchdog.check_in(300, 250));
        assert!(!watchdog.check_in(7, 350));
        assert_eq!((watchdog.round(199), watchdog.next_round()), (vec![], 250));
        assert!(watchdog.excuse(7, 0) && watchdog.excuse(300, 0) && !watchdog.excuse(7, 0));
        assert_eq!((watchdog.round(999), watchdog.next_round()), (vec![], Nanos::MAX));
        assert!(watchdog.list.lock().is_empty());
    }

    #[test]
    fn a_stuck_worker_is_reported_twice_and_then_not_until_it_asks_again() {
        let (watchdog, later) = (Watchdog::new(2), 200 + STUCK_ON_WAKING);
        assert!(watchdog.check_in(1, 200));
        let reports = [199, 200, later - 1, later, 2 * later].map(|now| watchdog.round(now).len());
        assert_eq!((reports, watchdog.next_round()), ([0, 1, 0, 1, 0], Nanos::MAX));
        assert!(!is_watched(watchdog.state_of(1)) && watchdog.check_in(1, 3 * later));
        assert_eq!(watchdog.round(3 * later), [1]);
    }

    #[test]
    fn a_departure_is_expected_soon_only_after_two_short_gaps() {
        let watchdog = Watchdog::new(2);
        let expected = [1000, 1010, 1030, 2000].map(|now| watchdog.note_departure(now));
        assert_eq!(expected, [2000, 2010, 1050, 2970]);
    }

    #[test]
    fn wariness_wears_off() {
        let watchdog = Watchdog::new(2);
        assert!(!watchdog.is_wary(5));
        watchdog.make_wary(5);
        assert!(watchdog.is_wary(WARY) && !watchdog.is_wary(WARY + 5));
    }
}
