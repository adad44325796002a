//! The queue of jobs.
//!
//! A `SegQueue` spins, without limit, for a thread that was descheduled in the middle of a push or a
//! pop. Under real-time priorities that thread may never run again. So each end has a lock, whose
//! waiters sleep, and a job is counted only once its push is over. The two ends share no lock.

use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;
use rt_task::Priority;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::spin::SpinLock;

const LINES: usize = Priority::ALL.len();

/// How many items of higher priorities may pass one that is at the front of its line.
const PASSES: u8 = 15;

/// A line for each priority, indexed by it.
pub(crate) struct Queue<T> {
    lines: [SegQueue<T>; LINES],
    back: CachePadded<End<()>>,
    /// Its lock has how often each line has been passed since it last moved.
    front: CachePadded<End<[u8; LINES]>>,
}

#[derive(Default)]
struct End<T> {
    turn: SpinLock<T>,
    /// How many of each line's items have passed this end, wrapping. They are written under the lock.
    counts: [AtomicUsize; LINES],
}

impl<T> End<T> {
    fn next_count(&self, line: usize) -> usize {
        self.counts[line].load(Relaxed).wrapping_add(1)
    }
}

impl<T> Queue<T> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        let lines = [const { SegQueue::new() }; LINES];
        Self { lines, back: CachePadded::default(), front: CachePadded::default() }
    }

    pub(crate) fn push(&self, priority: Priority, item: T) {
        let (_turn, line) = (self.back.turn.lock(), priority as usize);
        self.lines[line].push(item);
        self.back.counts[line].store(self.back.next_count(line), Release);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.pop_with(|_| ())
    }

    /// Takes the oldest item of the highest priority, unless a lower one has been passed too often.
    /// Whoever pops later sees what `note` did.
    pub(crate) fn pop_with(&self, note: impl FnOnce(&T)) -> Option<T> {
        let mut passes = self.front.turn.lock();
        let is_waiting: [bool; LINES] = std::array::from_fn(|line| {
            self.back.counts[line].load(Acquire) != self.front.counts[line].load(Relaxed)
        });
        let waiting = (0..LINES).rev().filter(|&line| is_waiting[line]);
        let line =
            waiting.clone().find(|&line| passes[line] >= PASSES).or(waiting.clone().next())?;
        waiting.filter(|&lower| lower < line).for_each(|lower| passes[lower] += 1);
        passes[line] = 0;
        self.front.counts[line].store(self.front.next_count(line), Relaxed);
        self.lines[line].pop().inspect(note)
    }

    /// How many items there were a moment ago.
    pub(crate) fn len(&self) -> usize {
        let len = |line: usize| {
            let popped = self.front.counts[line].load(Relaxed);
            self.back.counts[line].load(Relaxed).wrapping_sub(popped).cast_signed().max(0) as usize
        };
        (0..LINES).map(len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
