//! Holding tasks that yielded behind those that were ready then.

use std::collections::VecDeque;
use std::ops::Range;

use super::tuning::LONG_QUEUE;

/// Holds each task of one queue back until the tasks that were in another queue when it arrived
/// have run. It compares positions in the queues, so a poll costs it nothing, and a stolen task
/// counts as run.
#[derive(Default)]
pub(crate) struct Barrier {
    /// Where the tasks that have been let through end.
    released: u64,
    /// Each batch waits for a later position than the one before, so there are at most
    /// [`LONG_QUEUE`].
    held: VecDeque<Batch>,
}

struct Batch {
    end: u64,
    /// Where the tasks that it waits for end, in the other queue.
    after: u64,
}

impl Barrier {
    /// The position up to which the non-empty queue `own` may run now. `ahead` is the queue that it
    /// gives way to. While that has tasks, nothing is let through until its head has reached
    /// `least`.
    #[inline]
    pub(crate) fn release(&mut self, own: Range<u64>, ahead: Range<u64>, least: u64) -> u64 {
        if ahead.is_empty() {
            self.held.clear();
            self.released = own.end;
        } else {
            self.advance(own.end, &ahead);
        }
        if ahead.is_empty() || ahead.start >= least { self.released.min(own.end) } else { 0 }
    }

    /// Lets the tasks up to position `end` through at once.
    pub(crate) fn open(&mut self, end: u64) {
        self.held.clear();
        self.released = end;
    }

    fn advance(&mut self, end: u64, ahead: &Range<u64>) {
        while let Some(batch) = self.held.front().filter(|batch| batch.after <= ahead.start) {
            self.released = batch.end;
            self.held.pop_front();
        }
        let after = ahead.end.min(ahead.start + LONG_QUEUE as u64);
        match self.held.back_mut() {
            Some(last) if last.after >= after => last.end = end,
            Some(last) if last.end >= end => {}
            None if self.released >= end => {}
            _ => self.held.push_back(Batch { end, after }),
        }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_batch_waits_for_those_that_were_ready_and_for_no_later_ones() {
        let mut barrier = Barrier::default();
        assert_eq!(barrier.release(0..2, 10..13, 0), 0);
        assert_eq!(barrier.release(0..5, 12..20, 0), 0);
        assert_eq!(barrier.release(0..5, 13..20, 0), 2);
        assert_eq!(barrier.release(2..6, 19..30, 0), 2);
        assert_eq!(barrier.release(2..6, 20..30, 0), 5);
        assert_eq!(barrier.release(5..6, 25..25, 0), 6);
    }

    #[test]
    fn a_batch_waits_for_64_of_a_long_queue_or_as_many_as_it_is_told() {
        let mut barrier = Barrier::default();
        let released = [0, 63, 64].map(|head| barrier.release(0..1, head..50_000, 0));
        assert_eq!(released, [0, 0, 1]);
        assert_eq!([99, 100].map(|head| barrier.release(0..1, head..50_000, 100)), [0, 1]);
    }
}
