//! Reading the counters.

use std::time::Duration;

use rt_task::{Class, Priority};

use crate::handle::Handle;
use crate::probes::UNSTABLE;
use crate::probes::histogram::Histogram;
use crate::scheduler::{Scheduler, WorkerState};

impl Handle {
    /// The runtime's counters, which are always kept.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics(self.clone())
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
    pub(crate) fn state(&self, worker: usize) -> &WorkerState {
        let workers = self.num_workers();
        assert!(worker < workers, "there is no worker {worker}: this runtime has {workers}");
        &self.0.scheduler.workers[worker]
    }

    pub(crate) fn poll_times(&self) -> Option<&Histogram> {
        self.0.scheduler.observers.hooks()?.poll_times.as_ref()
    }

    /// How many workers there are. That is 1 on `current_thread`.
    pub fn num_workers(&self) -> usize {
        self.0.scheduler.workers.len()
    }

    /// Tasks that have been spawned and have not ended.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.scheduler.alive_tasks()
    }

    /// Tasks spawned since the start.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.0.scheduler.spawned()
    }

    /// Tasks that other threads have spawned or woken, and that no worker has taken yet.
    pub fn global_queue_depth(&self) -> usize {
        Priority::ALL.iter().map(|&it| self.0.scheduler.injection.len(it)).sum()
    }

    /// The tasks of a priority that are waiting for a worker, in all queues.
    pub fn priority_queue_depth(&self, priority: Priority) -> usize {
        let Scheduler { workers, injection, .. } = &*self.0.scheduler;
        injection.len(priority) + workers.iter().map(|it| queued(it, priority)).sum::<usize>()
    }

    /// The time that all workers have spent running tasks of a priority, as of their last looks at timers
    /// and sockets.
    pub fn priority_busy_duration(&self, priority: Priority) -> Duration {
        Duration::from_nanos(
            self.0.scheduler.total(|it| &it.busy_nanos_by_priority[priority as usize]),
        )
    }

    /// How often a task has had to yield for running out of budget.
    pub fn budget_forced_yield_count(&self) -> u64 {
        self.0.scheduler.total(|counters| &counters.budget_yields)
    }

    /// Timers that are being waited for.
    pub fn num_timers(&self) -> usize {
        self.0.scheduler.services.deadlines().map_or(0, |deadlines| deadlines.pending())
    }

    /// Threads in the blocking pool, busy or not.
    pub fn num_blocking_threads(&self) -> usize {
        self.0.scheduler.pool.threads()
    }

    /// Threads in the blocking pool that have no job and are not in `block_in_place`.
    pub fn num_idle_blocking_threads(&self) -> usize {
        self.0.scheduler.pool.idle_threads()
    }

    /// Blocking jobs that have not started.
    pub fn blocking_queue_depth(&self) -> usize {
        self.0.scheduler.pool.queued()
    }

    /// The time that a worker has spent running tasks, as of its last look at timers and sockets.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        Duration::from_nanos(self.state(worker).counters.busy_nanos.get())
    }

    /// How often a worker has gone to sleep.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.worker_park_unpark_count(worker).div_ceil(2)
    }

    /// How often a worker has gone to sleep or woken. It is odd while the worker sleeps.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.state(worker).counters.parks.get()
    }

    /// The polls that a worker has started. On `current_thread` those of `block_on` count too, except
    /// with `--cfg tokio_unstable`, where this has Tokio's meaning. With a histogram of poll times it
    /// is the sum of that, and so counts a poll once it has ended.
    #[track_caller]
    pub fn worker_poll_count(&self, worker: usize) -> u64 {
        let counters = &self.state(worker).counters;
        match self.poll_times() {
            // A sampler reads the buckets only if this has moved, so the two must move together.
            Some(histogram) => histogram.total(worker),
            None if UNSTABLE => counters.unstable.task_polls.get(),
            None => counters.polls.get(),
        }
    }

    /// The tasks that a worker has stolen from busy siblings. With `--cfg tokio_unstable` this has Tokio's
    /// meaning, and includes those that it took from a [stuck](Self::worker_rescue_count) one's queues.
    #[track_caller]
    pub fn worker_steal_count(&self, worker: usize) -> u64 {
        let counters = &self.state(worker).counters;
        if UNSTABLE { counters.unstable.stolen.get() } else { counters.steals.get() }
    }

    /// The tasks that a worker has taken over from another that was stuck in a poll which was
    /// predicted to be quick. Tasks that a worker shared before a poll that it knew to be long
    /// count as stolen. If this grows, some task blocks its thread:
    /// [`Builder::on_stall`](crate::Builder::on_stall) says which.
    #[track_caller]
    pub fn worker_rescue_count(&self, worker: usize) -> u64 {
        self.state(worker).counters.rescues.get()
    }

    /// The tasks in a worker's queues.
    #[track_caller]
    pub fn worker_local_queue_depth(&self, worker: usize) -> usize {
        Priority::ALL.iter().map(|&it| queued(self.state(worker), it)).sum()
    }
}

fn queued(worker: &WorkerState, priority: Priority) -> usize {
    let classes = [false, true].map(|is_pinned| Class::new(priority, is_pinned));
    worker.inbox.len(priority)
        + classes.iter().map(|&it| worker.queues.backlog_of(it)).sum::<usize>()
}
