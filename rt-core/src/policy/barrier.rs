//! Holding tasks that yielded behind those that were ready then.

use std::ops::Range;

use super::tuning::LONG_QUEUE;

/// Lets a queue's tasks through a batch at a time, each once another queue has had its turn. It
/// works on the queues' positions, so a poll costs it nothing, and a stolen task counts as run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Barrier {
    /// Where the batch ends.
    end: u64,
    /// Where the tasks that it waits for end, in the other queue.
    after: u64,
}

impl Barrier {
    /// The position up to which `own`, which has tasks, may run now. `ahead` is the queue that it gives way to, which
    /// unless it runs dry must get at least as far as `least`.
    #[inline]
    pub(crate) fn release(&mut self, own: Range<u64>, ahead: Range<u64>, least: u64) -> u64 {
        if own.start >= self.end {
            *self = Self { end: own.end, after: ahead.end.min(ahead.start + LONG_QUEUE as u64) };
        }
        if ahead.is_empty() || ahead.start >= self.after.max(least) {
            self.end.min(own.end)
        } else {
            0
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
        assert_eq!(barrier.release(2..5, 13..20, 0), 0);
        assert_eq!(barrier.release(2..5, 19..19, 0), 5);
    }

    #[test]
    fn a_batch_waits_for_64_of_a_long_queue_or_as_many_as_it_is_told() {
        let mut barrier = Barrier::default();
        let released = [0, 63, 64].map(|head| barrier.release(0..1, head..50_000, 0));
        assert_eq!(released, [0, 0, 1]);
        assert_eq!([99, 100].map(|head| barrier.release(0..1, head..50_000, 100)), [0, 1]);
    }
}
