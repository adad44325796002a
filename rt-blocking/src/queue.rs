//! The queue of jobs.
//!
//! A `SegQueue` spins, without limit, for a thread that was descheduled in the middle of a push or
//! a pop. Under real-time priorities that thread may never run again. So each end has a lock, whose
//! waiters sleep, and a job is counted only once its push is over. The two ends share no lock.

use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;
use rt_task::Priority;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::spin::SpinLock;

const PRIORITIES: usize = Priority::ALL.len();

/// How many items of higher priorities may overtake the oldest of a lower one before that goes
/// first. More gives high priorities a larger share, and makes low ones wait longer.
const MAX_PASSES: u8 = 15;

/// A first-in, first-out queue for each priority, indexed by its level.
pub(crate) struct PriorityQueue<T> {
    fifos: [SegQueue<T>; PRIORITIES],
    back: CachePadded<QueueEnd<()>>,
    /// Its lock guards how often each level's oldest item has been overtaken.
    front: CachePadded<QueueEnd<[u8; PRIORITIES]>>,
}

#[derive(Default)]
struct QueueEnd<T> {
    lock: SpinLock<T>,
    /// How many of each level's items have gone through this end, wrapping. Written under the lock.
    counts: [AtomicUsize; PRIORITIES],
}

impl<T> QueueEnd<T> {
    fn next_count(&self, level: usize) -> usize {
        self.counts[level].load(Relaxed).wrapping_add(1)
    }
}

impl<T> PriorityQueue<T> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        let fifos = [const { SegQueue::new() }; PRIORITIES];
        Self { fifos, back: CachePadded::default(), front: CachePadded::default() }
    }

    pub(crate) fn push(&self, priority: Priority, item: T) {
        let (_guard, level) = (self.back.lock.lock(), priority as usize);
        self.fifos[level].push(item);
        self.back.counts[level].store(self.back.next_count(level), Release);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.pop_with(|_| ())
    }

    /// Takes the oldest item of the highest priority, unless a lower one has been passed too often.
    /// Whoever pops later sees what `note` did.
    pub(crate) fn pop_with(&self, note: impl FnOnce(&T)) -> Option<T> {
        let mut passes = self.front.lock.lock();
        let is_waiting: [bool; PRIORITIES] = std::array::from_fn(|level| {
            self.back.counts[level].load(Acquire) != self.front.counts[level].load(Relaxed)
        });
        let waiting = (0..PRIORITIES).rev().filter(|&level| is_waiting[level]);
        let level = waiting
            .clone()
            .find(|&level| passes[level] >= MAX_PASSES)
            .or(waiting.clone().next())?;
        waiting.filter(|&lower| lower < level).for_each(|lower| passes[lower] += 1);
        passes[level] = 0;
        self.front.counts[level].store(self.front.next_count(level), Relaxed);
        self.fifos[level].pop().inspect(note)
    }

    /// How many items there were a moment ago.
    pub(crate) fn len(&self) -> usize {
        let len = |level: usize| {
            let popped = self.front.counts[level].load(Relaxed);
            self.back.counts[level].load(Relaxed).wrapping_sub(popped).cast_signed().max(0) as usize
        };
        (0..PRIORITIES).map(len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
