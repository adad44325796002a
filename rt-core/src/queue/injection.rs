//! Where other threads leave tasks: for any worker, or for the one that they are pinned to.

#![forbid(unsafe_code)]

use std::collections::VecDeque;

use rt_task::loom::atomic::AtomicU8;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::spin::SpinLock;
use rt_task::{Priority, Task};

use crossbeam_utils::CachePadded;

/// An emptied queue with room for more tasks than this gives it back.
const KEPT_CAPACITY: usize = 8 * 1024;

/// How a task came to be injected. Each kind has its own queue for each priority, so that a wake does not wait behind a
/// batch of spawns.
#[derive(Clone, Copy)]
pub(crate) enum Arrival {
    Woken,
    Spawned,
}

pub(crate) struct Injection {
    queues: CachePadded<SpinLock<[VecDeque<Task>; 2 * Priority::ALL.len()]>>,
    /// A bit for each queue that has tasks. Busy workers keep reading it, so it is apart from the
    /// lock, under which it is written only when it changes.
    filled: CachePadded<AtomicU8>,
}

impl Default for Injection {
    #[inline(always)]
    fn default() -> Self {
        let queues = SpinLock::new(Default::default());
        Self { queues: queues.into(), filled: CachePadded::default() }
    }
}

fn place(priority: Priority, arrival: Arrival) -> usize {
    2 * priority as usize + arrival as usize
}

impl Injection {
    pub(crate) fn push(&self, arrival: Arrival, task: Task) {
        let place = place(task.class().priority(), arrival);
        let queue = &mut self.queues.lock()[place];
        if queue.is_empty() {
            self.filled.store(self.filled.load(Relaxed) | 1 << place, Relaxed);
        }
        queue.push_back(task);
    }

    /// Gives `receive` up to `most` of a queue's oldest tasks. It runs under the lock.
    pub(crate) fn take(
        &self,
        (priority, arrival): (Priority, Arrival),
        most: usize,
        receive: impl FnMut(Task),
    ) {
        let place = place(priority, arrival);
        let queue = &mut self.queues.lock()[place];
        queue.drain(..most.min(queue.len())).for_each(receive);
        if queue.is_empty() {
            self.filled.store(self.filled.load(Relaxed) & !(1 << place), Relaxed);
            queue.shrink_to(KEPT_CAPACITY);
        }
    }

    /// Takes every task, wakes first.
    pub(crate) fn take_all(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        for priority in self.priorities() {
            for arrival in [Arrival::Woken, Arrival::Spawned] {
                self.take((priority, arrival), usize::MAX, |task| tasks.push(task));
            }
        }
        tasks
    }

    /// The priorities that have tasks, the highest first.
    #[inline(always)]
    pub(crate) fn priorities(&self) -> impl Iterator<Item = Priority> + use<> {
        let filled = self.filled.load(Relaxed);
        Priority::ALL.into_iter().filter(move |&it| filled >> place(it, Arrival::Woken) & 0b11 != 0)
    }

    #[inline(always)]
    pub(crate) fn has(&self, (priority, arrival): (Priority, Arrival)) -> bool {
        self.filled.load(Relaxed) >> place(priority, arrival) & 1 != 0
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.filled.load(Relaxed) == 0
    }

    pub(crate) fn len(&self, priority: Priority) -> usize {
        let queues = self.queues.lock();
        [Arrival::Woken, Arrival::Spawned].iter().map(|&it| queues[place(priority, it)].len()).sum()
    }
}
