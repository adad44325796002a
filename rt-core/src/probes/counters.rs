//! Counters. Each worker writes only its own, and a reader adds them up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use rt_task::clock::Nanos;
use rt_task::{Polling, Priority, Roster, TaskInfo};

use super::block_on::BlockOn;
use super::unstable::{RemoteWakes, UnstableCounters};
use crate::stack::sys::OsThread;

/// A counter with one writer, so it needs no read-modify-write.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        // Unmodelled: it orders only a report, and would multiply the schedules of every model.
        self.0.store(value, Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        // Unmodelled: as for `set`.
        self.0.load(Acquire)
    }
}

/// One worker's counters.
#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) polls: Count,
    pub(crate) spawns: Count,
    pub(crate) finishes: Count,
    pub(crate) budget_yields: Count,
    pub(crate) steals: Count,
    pub(crate) rescues: Count,
    /// Counts parking and unparking, so it is odd while the worker is parked.
    pub(crate) parks: Count,
    pub(crate) busy_nanos: Count,
    pub(crate) busy_nanos_by_priority: [Count; Priority::ALL.len()],
    pub(crate) unstable: UnstableCounters,
}

/// What happens to tasks on threads that hold no worker.
#[derive(Default)]
pub(crate) struct Outside {
    finishes: AtomicU64,
    pub(crate) wakes: RemoteWakes,
    /// The tasks that are in `block_in_place`, or in their destructors at shutdown.
    pub(crate) in_place: Mutex<Vec<(TaskInfo, OsThread)>>,
    /// The calls of `block_on` that run no tasks, and have had to wait, by address.
    pub(crate) block_ons: Mutex<BTreeMap<usize, Arc<BlockOn>>>,
    /// The sets that were last polled in this runtime, by id.
    pub(crate) local_sets: Mutex<BTreeMap<u64, Arc<LocalTasks>>>,
}

impl Outside {
    /// Lists a task that this thread goes on running with no worker.
    pub(crate) fn enter_in_place(&self, task: TaskInfo) {
        self.in_place.lock().push((task, OsThread::current()));
    }

    pub(crate) fn leave_in_place(&self, task: TaskInfo) {
        self.in_place.lock().retain(|&(other, _)| other != task);
    }

    pub(crate) fn note_finish(&self) {
        // Unmodelled: as for `Count::set`.
        self.finishes.fetch_add(1, Release);
    }

    pub(crate) fn finishes(&self) -> u64 {
        // Unmodelled: as for `Count::set`.
        self.finishes.load(Acquire)
    }
}

/// What other threads may know of a `LocalSet`'s tasks. Only the set's own thread writes it.
pub(crate) struct LocalTasks {
    pub(crate) owned_tasks: Roster,
    pub(crate) polling: Polling,
    /// The tasks that have not ended.
    pub(crate) alive: Count,
    /// Whether the set is being polled, and so looks at its queues before it waits. Only its own thread has a use for the answer.
    pub(crate) is_running: AtomicBool,
}

impl LocalTasks {
    pub(crate) fn new(owned_tasks: Roster) -> Self {
        let polling = Polling::default();
        polling.set_thread(OsThread::current().0);
        Self { owned_tasks, polling, alive: Count::default(), is_running: AtomicBool::new(false) }
    }
}

/// `time` by the clock of every [`Roster`]: milliseconds, which wrap after 49 days.
#[inline]
pub(crate) fn millis(time: Nanos) -> u32 {
    (time / 1_000_000) as u32
}
