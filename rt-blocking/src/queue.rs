//! The queue of jobs.
//!
//! A `SegQueue` spins, without limit, for a thread that was descheduled in the middle of a push or a
//! pop. Under real-time priorities that thread may never run again. So each end has a lock, whose
//! waiters sleep, and a job is counted only once its push is over. The two ends share no lock.

use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::spin::SpinLock;

pub(crate) struct Queue<T> {
    items: SegQueue<T>,
    back: CachePadded<End>,
    front: CachePadded<End>,
}

#[derive(Default)]
struct End {
    turn: SpinLock<()>,
    /// How many items have passed this end, wrapping. It is written under the lock.
    count: AtomicUsize,
}

impl<T> Queue<T> {
    pub(crate) fn new() -> Self {
        Self { items: SegQueue::new(), back: CachePadded::default(), front: CachePadded::default() }
    }

    pub(crate) fn push(&self, item: T) {
        let _turn = self.back.turn.lock();
        self.items.push(item);
        self.back.count.store(self.back.count.load(Relaxed).wrapping_add(1), Release);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.pop_with(|_| ())
    }

    /// Whoever pops later sees what `note` did.
    pub(crate) fn pop_with(&self, note: impl FnOnce(&T)) -> Option<T> {
        let _turn = self.front.turn.lock();
        let popped = self.front.count.load(Relaxed);
        if self.back.count.load(Acquire) == popped {
            return None;
        }
        self.front.count.store(popped.wrapping_add(1), Relaxed);
        self.items.pop().inspect(note)
    }

    /// How many items there were a moment ago.
    pub(crate) fn len(&self) -> usize {
        let popped = self.front.count.load(Relaxed);
        self.back.count.load(Relaxed).wrapping_sub(popped).cast_signed().max(0) as usize
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
