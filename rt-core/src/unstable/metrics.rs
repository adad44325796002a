//! Reading the unstable counters and the histograms.

use std::ops::Range;
use std::thread::ThreadId;
use std::time::Duration;

use crate::diagnostics::metrics::RuntimeMetrics;
use crate::probes::histogram::Histogram;
use crate::probes::unstable::{PollerCounters, UnstableCount, UnstableCounters};

/// # With `--cfg tokio_unstable`
///
/// A histogram that is not enabled has no buckets, and gives zero for any. One that is enabled panics
/// at a `bucket` that it does not have.
impl RuntimeMetrics {
    #[track_caller]
    fn counters(&self, worker: usize) -> &UnstableCounters {
        &self.state(worker).counters.unstable
    }

    /// See [`num_alive_tasks`](Self::num_alive_tasks).
    #[deprecated = "use `num_alive_tasks`"]
    pub fn active_tasks_count(&self) -> usize {
        self.num_alive_tasks()
    }

    /// The tasks that were spawned or woken by threads that held no worker of this runtime.
    pub fn remote_schedule_count(&self) -> u64 {
        let scheduler = &self.0.scheduler;
        scheduler.injectors.entries() + scheduler.outside.wakes.get()
    }

    /// The tasks that a worker has spawned, woken, or queued again after they yielded.
    #[track_caller]
    pub fn worker_local_schedule_count(&self, worker: usize) -> u64 {
        self.state(worker).counters.spawns.get() + self.counters(worker).wakes.get()
    }

    /// The thread that last took a worker, which changes with `block_in_place`, or `None` if none has
    /// yet. On `current_thread` it is at first the one that built the runtime.
    #[track_caller]
    pub fn worker_thread_id(&self, worker: usize) -> Option<ThreadId> {
        self.counters(worker).thread.load()
    }

    /// How often a worker has woken and gone back to sleep without a poll.
    #[track_caller]
    pub fn worker_noop_count(&self, worker: usize) -> u64 {
        self.counters(worker).noops.get()
    }

    /// How often a worker has taken tasks from a sibling's queues.
    #[track_caller]
    pub fn worker_steal_operations(&self, worker: usize) -> u64 {
        self.counters(worker).steal_operations.get()
    }

    /// How often a worker's queues have grown past 256 tasks, as seen at its looks at timers and
    /// sockets. Those stay with the worker, where siblings can steal them, and lose their order. On
    /// `current_thread` they keep it, and this is 0.
    #[track_caller]
    pub fn worker_overflow_count(&self, worker: usize) -> u64 {
        let overflows = self.counters(worker).overflows.get();
        if self.0.scheduler.is_current_thread() { 0 } else { overflows }
    }

    /// A moving average of a worker's busy time for each poll, as of its last look at timers and
    /// sockets. It forgets a long poll within a few dozen others.
    #[track_caller]
    pub fn worker_mean_poll_time(&self, worker: usize) -> Duration {
        Duration::from_nanos(self.counters(worker).mean_poll_time.get())
    }

    fn io_total(&self, count: fn(&PollerCounters) -> &UnstableCount) -> u64 {
        self.0.scheduler.reactor.pollers.iter().map(|poller| count(&poller.counters).get()).sum()
    }

    /// The descriptors that have been registered, for sockets, pipes, children and `AsyncFd`.
    pub fn io_driver_fd_registered_count(&self) -> u64 {
        self.io_total(|counters| &counters.registered)
    }

    /// Those of them that have since been deregistered.
    pub fn io_driver_fd_deregistered_count(&self) -> u64 {
        self.io_total(|counters| &counters.deregistered)
    }

    /// The events that the kernel has reported for them. An operation that succeeds at once needs none.
    pub fn io_driver_ready_count(&self) -> u64 {
        self.io_total(|counters| &counters.ready)
    }

    fn latencies(&self) -> Option<&Histogram> {
        self.0.scheduler.observers.hooks()?.latencies.as_ref()
    }

    #[track_caller]
    fn bucket_count(&self, histogram: Option<&Histogram>, worker: usize, bucket: usize) -> u64 {
        self.state(worker);
        having(histogram, bucket).map_or(0, |histogram| histogram.count(worker, bucket))
    }

    /// Whether the histogram of poll times was
    /// [enabled](crate::Builder::enable_metrics_poll_time_histogram).
    pub fn poll_time_histogram_enabled(&self) -> bool {
        self.poll_times().is_some()
    }

    /// How many buckets of poll times there are.
    pub fn poll_time_histogram_num_buckets(&self) -> usize {
        self.poll_times().map_or(0, |histogram| histogram.buckets.count)
    }

    /// The poll times that a bucket counts.
    #[track_caller]
    pub fn poll_time_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        bucket_range(self.poll_times(), bucket)
    }

    /// A worker's polls of tasks that have ended, and took a time in a bucket's range by the real clock.
    #[track_caller]
    pub fn poll_time_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.bucket_count(self.poll_times(), worker, bucket)
    }

    /// Whether the histogram of schedule latencies was
    /// [enabled](crate::Builder::enable_metrics_schedule_latency_histogram).
    pub fn schedule_latency_histogram_enabled(&self) -> bool {
        self.latencies().is_some()
    }

    /// How many buckets of schedule latencies there are.
    pub fn schedule_latency_histogram_num_buckets(&self) -> usize {
        self.latencies().map_or(0, |histogram| histogram.buckets.count)
    }

    /// The schedule latencies that a bucket counts.
    #[track_caller]
    pub fn schedule_latency_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        bucket_range(self.latencies(), bucket)
    }

    /// A worker's polls whose [latency](super::TaskMeta::schedule_latency) was in a bucket's range.
    #[track_caller]
    pub fn schedule_latency_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.bucket_count(self.latencies(), worker, bucket)
    }
}

#[track_caller]
fn having(histogram: Option<&Histogram>, bucket: usize) -> Option<&Histogram> {
    let count = histogram?.buckets.count;
    assert!(bucket < count, "there is no bucket {bucket}: this histogram has {count}");
    histogram
}

#[track_caller]
fn bucket_range(histogram: Option<&Histogram>, bucket: usize) -> Range<Duration> {
    let range = having(histogram, bucket).map_or(0..0, |it| it.buckets.range(bucket));
    Duration::from_nanos(range.start)..Duration::from_nanos(range.end)
}
