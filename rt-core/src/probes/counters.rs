//! Counters. Each worker writes only its own, and a reader adds them up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use rt_task::clock::Nanos;
use rt_task::{Polling, Priority, Roster, TaskInfo};

use super::unstable::{RemoteWakes, UnstableCounters};

/// A counter with one writer, which so needs no read-modify-write.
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
    pub(crate) in_place: Mutex<Vec<TaskInfo>>,
    /// The sets that were last polled in this runtime, by id.
    pub(crate) local_sets: Mutex<BTreeMap<u64, Arc<LocalTasks>>>,
}

impl Outside {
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
    pub(crate) roster: Roster,
    pub(crate) polling: Polling,
    /// The tasks that have not ended.
    pub(crate) alive: Count,
}

impl LocalTasks {
    pub(crate) fn new(roster: Roster) -> Self {
        Self { roster, polling: Polling::default(), alive: Count::default() }
    }
}

/// `time` by the clock of every [`Roster`]: milliseconds, which wrap after 49 days.
#[inline]
pub(crate) fn millis(time: Nanos) -> u32 {
    (time / 1_000_000) as u32
}
