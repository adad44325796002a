//! When the timers of workers that are not looking at them fall due.
//!
//! A worker fires its own timers between polls. Before it parks or starts a long poll it posts its
//! next deadline here, and whichever worker finds that due fires them in its place. So one alarm
//! serves all of them, and timers that are due together share a wake-up.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rt_task::clock::Nanos;

pub(crate) struct PostedDeadlines {
    /// Each worker that has a deadline here, in no order.
    posted: Mutex<Vec<(usize, Nanos)>>,
    /// The first in `posted`, or the end of time. It is written under the lock.
    next: AtomicU64,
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
        let mut posted = self.posted.lock();
        match posted.iter_mut().find(|entry| entry.0 == worker) {
            Some(entry) => entry.1 = entry.1.min(time),
            None => posted.push((worker, time)),
        }
        self.next.store(self.next().min(time), Relaxed);
    }

    /// The workers whose time has come. The caller must fire their timers, and post their next deadlines.
    pub(crate) fn take_due(&self, now: Nanos) -> Vec<usize> {
        let mut posted = self.posted.lock();
        let due = posted.extract_if(.., |entry| entry.1 <= now).map(|entry| entry.0).collect();
        self.next.store(posted.iter().map(|entry| entry.1).min().unwrap_or(Nanos::MAX), Relaxed);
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
