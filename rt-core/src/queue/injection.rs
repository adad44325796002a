//! Where threads that hold no worker leave tasks for the workers.

#![forbid(unsafe_code)]

use std::collections::VecDeque;

use rt_task::Task;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::spin::SpinLock;

use crossbeam_utils::CachePadded;

/// An emptied queue with room for more tasks than this gives it back.
const KEPT_ROOM: usize = 8 * 1024;

/// How a task came to be injected. Each kind has its own queue, so that a wake does not wait behind a
/// batch of spawns.
#[derive(Clone, Copy)]
pub(crate) enum Arrival {
    Woken,
    Spawned,
}

#[derive(Default)]
pub(crate) struct Injection {
    queues: CachePadded<SpinLock<[VecDeque<Task>; 2]>>,
    /// Whether each queue has tasks. Busy workers keep reading these, so they are apart from the
    /// lock, under which they are written only when they change.
    filled: CachePadded<[AtomicBool; 2]>,
}

impl Injection {
    pub(crate) fn push(&self, arrival: Arrival, task: Task) {
        let queue = &mut self.queues.lock()[arrival as usize];
        if queue.is_empty() {
            self.filled[arrival as usize].store(true, Relaxed);
        }
        queue.push_back(task);
    }

    /// Gives `receive` up to `most` of the oldest tasks. It runs under the lock.
    pub(crate) fn take(&self, arrival: Arrival, most: usize, receive: impl FnMut(Task)) {
        let queue = &mut self.queues.lock()[arrival as usize];
        queue.drain(..most.min(queue.len())).for_each(receive);
        if queue.is_empty() {
            self.filled[arrival as usize].store(false, Relaxed);
            queue.shrink_to(KEPT_ROOM);
        }
    }

    #[inline(always)]
    pub(crate) fn has(&self, arrival: Arrival) -> bool {
        self.filled[arrival as usize].load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        !(self.has(Arrival::Woken) | self.has(Arrival::Spawned))
    }

    pub(crate) fn len(&self) -> usize {
        self.queues.lock().iter().map(VecDeque::len).sum()
    }
}
