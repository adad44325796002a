//! When the timers of workers that are not looking at them fall due.
//!
//! A worker fires its own timers between polls. Before it parks or starts a long poll it posts its
//! next deadline here, and whichever worker finds that due fires them in its place. So one alarm
//! serves all of them, and timers that are due together share a wake-up.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rt_task::clock::Nanos;

pub(crate) struct PostedDeadlines {
    posted: Mutex<Posted>,
    /// The first in `posted`, or the end of time. It is written under the lock.
    next: AtomicU64,
}

#[derive(Default)]
struct Posted {
    /// Each worker that has a deadline here, the soonest first.
    by_time: BTreeSet<(Nanos, usize)>,
    /// The same by worker, with the end of time for one that has none.
    by_worker: Vec<Nanos>,
}

impl PostedDeadlines {
    pub(crate) fn new() -> Self {
        Self { posted: Mutex::default(), next: AtomicU64::new(Nanos::MAX) }
    }

    #[inline]
    pub(crate) fn next(&self) -> Nanos {
        self.next.load(Relaxed)
    }

    /// Has `worker` taken by `time`. An earlier time stands, since another thread may have posted it
    /// for a timer that the caller has not seen.
    pub(crate) fn post(&self, worker: usize, time: Nanos) {
        let Posted { by_time, by_worker } = &mut *self.posted.lock();
        by_worker.resize(by_worker.len().max(worker + 1), Nanos::MAX);
        if time < by_worker[worker] {
            by_time.remove(&(std::mem::replace(&mut by_worker[worker], time), worker));
            by_time.insert((time, worker));
        }
        self.next.store(self.next().min(time), Relaxed);
    }

    /// The workers whose time has come. The caller must fire their timers, and post their next deadlines.
    pub(crate) fn take_due(&self, now: Nanos) -> Vec<usize> {
        let Posted { by_time, by_worker } = &mut *self.posted.lock();
        let mut due = Vec::new();
        while let Some(&(_, worker)) = by_time.first().filter(|(time, _)| *time <= now) {
            by_time.pop_first();
            by_worker[worker] = Nanos::MAX;
            due.push(worker);
        }
        self.next.store(by_time.first().map_or(Nanos::MAX, |&(time, _)| time), Relaxed);
        due
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn each_worker_is_taken_once_at_the_earliest_time_posted_for_it() {
        let deadlines = PostedDeadlines::new();
        for (worker, time) in [(0, 30), (1, 20), (0, 10), (1, 40)] {
            deadlines.post(worker, time);
        }
        let taken = [9, 10, 19, 99, 99].map(|now| (deadlines.take_due(now), deadlines.next()));
        let end = Nanos::MAX;
        assert_eq!(
            taken,
            [(vec![], 10), (vec![0], 20), (vec![], 20), (vec![1], end), (vec![], end)]
        );
    }
}
