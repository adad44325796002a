//! Counters. Each worker writes only its own, and a reader adds them up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use parking_lot::Mutex;
use rt_task::Label;

use super::census::Census;
use crate::Handle;
use crate::scheduler::Scheduler;
use crate::scheduler::gate::ENTRY_BITS;
use crate::scheduler::station::Station;

/// A counter with one writer, which so needs no read-modify-write.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        // Unmodelled: it orders only a report, and would multiply the schedules of every model.
        self.0.store(self.get().wrapping_add(amount), Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        // Unmodelled: as for `add`.
        self.0.load(Acquire)
    }
}

/// One worker's counters.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) polls: Count,
    pub(crate) spawns: Count,
    pub(crate) finishes: Count,
    pub(crate) budget_yields: Count,
    pub(crate) steals: Count,
    pub(crate) rescues: Count,
    /// Counts going to sleep and getting up, so it is odd during a sleep.
    pub(crate) parks: Count,
    pub(crate) busy_nanos: Count,
}

/// What happens to tasks on threads that hold no worker.
#[derive(Default)]
pub(crate) struct Outside {
    finishes: AtomicU64,
    /// The tasks that are in `block_in_place`, or in their destructors at shutdown.
    pub(crate) in_place: Mutex<Vec<Label>>,
    /// The sets that were last polled in this runtime, by id.
    pub(super) local_sets: Mutex<BTreeMap<u64, Arc<Census>>>,
}

impl Outside {
    pub(crate) fn note_finishes(&self, count: u64) {
        // Unmodelled: as for `Count::add`.
        self.finishes.fetch_add(count, Release);
    }
}

impl Scheduler {
    fn total(&self, count: fn(&Tally) -> &Count) -> u64 {
        self.stations.iter().fold(0, |sum, station| sum.wrapping_add(count(&station.tally).get()))
    }

    fn spawned(&self) -> u64 {
        self.total(|tally| &tally.spawns) + self.injectors.entries() + self.lobby.entries()
    }

    pub(crate) fn alive_tasks(&self) -> usize {
        // Ends are read first, so that each comes with its spawn.
        // Unmodelled: as for `Count::add`.
        let ended = self.outside.finishes.load(Acquire);
        let ended = ended.wrapping_add(self.total(|tally| &tally.finishes));
        // The count of spawns from outside wraps sooner than the others.
        let spare = u64::BITS - ENTRY_BITS;
        ((self.spawned().wrapping_sub(ended) << spare).cast_signed() >> spare).max(0) as usize
    }
}

/// A runtime's counters, read as they are at each call. See [`Handle::metrics`].
///
/// A method that takes a `worker` panics unless that is below [`num_workers`](Self::num_workers).
/// The tasks of a `LocalSet` count as part of whatever polls the set.
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(crate) Handle);

impl RuntimeMetrics {
    #[track_caller]
    fn station(&self, worker: usize) -> &Station {
        let workers = self.num_workers();
        assert!(worker < workers, "there is no worker {worker}: this runtime has {workers}");
        &self.0.scheduler.stations[worker]
    }

    /// How many workers there are. That is 1 on `current_thread`.
    pub fn num_workers(&self) -> usize {
        self.0.scheduler.stations.len()
    }

    /// Tasks that have been spawned and have not ended. A task may still count for a moment after
    /// its handle has resolved.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.scheduler.alive_tasks()
    }

    /// Tasks spawned since the start.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.0.scheduler.spawned()
    }

    /// Tasks that other threads have spawned or woken, and that no worker has taken yet.
    pub fn global_queue_depth(&self) -> usize {
        self.0.scheduler.injected.len() + self.0.scheduler.lobby.len()
    }

    /// How often a task has been sent to the back of its queue for running out of budget.
    pub fn budget_forced_yield_count(&self) -> u64 {
        self.0.scheduler.total(|tally| &tally.budget_yields)
    }

    /// Timers that are being waited for.
    pub fn num_timers(&self) -> usize {
        self.0.scheduler.services.deadlines().map_or(0, |deadlines| deadlines.pending())
    }

    /// Threads in the blocking pool, busy or not.
    pub fn num_blocking_threads(&self) -> usize {
        self.0.scheduler.blocking.threads()
    }

    /// Threads in the blocking pool that have no job.
    pub fn num_idle_blocking_threads(&self) -> usize {
        self.num_blocking_threads().saturating_sub(self.0.scheduler.blocking.running().len())
    }

    /// Blocking jobs that have not started.
    pub fn blocking_queue_depth(&self) -> usize {
        self.0.scheduler.blocking.queued()
    }

    /// The time that a worker has spent running tasks, up to the end of its last batch of polls.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        Duration::from_nanos(self.station(worker).tally.busy_nanos.get())
    }

    /// How often a worker has gone to sleep.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.worker_park_unpark_count(worker).div_ceil(2)
    }

    /// How often a worker has gone to sleep or got up. It is odd while the worker sleeps.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.station(worker).tally.parks.get()
    }

    /// The polls that a worker has started. On `current_thread` those of `block_on` count too.
    #[track_caller]
    pub fn worker_poll_count(&self, worker: usize) -> u64 {
        self.station(worker).tally.polls.get()
    }

    /// The tasks that a worker has stolen from busy siblings.
    #[track_caller]
    pub fn worker_steal_count(&self, worker: usize) -> u64 {
        self.station(worker).tally.steals.get()
    }

    /// The tasks that a worker has rescued from behind a sibling's long poll. If this grows, some
    /// task blocks its thread: [`Builder::on_stall`](crate::Builder::on_stall) says which.
    #[track_caller]
    pub fn worker_rescue_count(&self, worker: usize) -> u64 {
        self.station(worker).tally.rescues.get()
    }

    /// The tasks in a worker's queue and slot.
    #[track_caller]
    pub fn worker_local_queue_depth(&self, worker: usize) -> usize {
        self.station(worker).backlog()
    }
}
