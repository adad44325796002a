//! A runtime's unstable settings.

use std::sync::Arc;
use std::time::Duration;

use rt_task::Contained;

use super::histograms::{HistogramConfiguration, HistogramScale, Legacy, positive_nanos};
use crate::builder::Builder;
use crate::probes::hooks::{HookSettings, TaskHook, TaskMeta};
use crate::scheduler::rng::hash;

/// What a runtime's random numbers follow from. See [`Builder::rng_seed`].
#[derive(Clone, Debug)]
pub struct RngSeed(u64);

impl RngSeed {
    /// The same bytes always give the same seed, in one build of a program.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(hash(bytes))
    }
}

/// It is [`Contained`] as the builder's other hooks are.
fn task_hook(f: impl Fn(&TaskMeta<'_>) + Send + Sync + 'static) -> Option<TaskHook> {
    let f = Contained::new(f);
    Some(Arc::new(move |task| f(task)))
}

/// # With `--cfg tokio_unstable`
///
/// The task hooks and histograms leave out blocking jobs, the tasks of a `LocalSet`, and the future of
/// `block_on`. A hook may spawn and wake, and should not block. Its panic harms nothing else.
impl Builder {
    fn hooks(&mut self, set: impl FnOnce(&mut HookSettings)) -> &mut Self {
        set(&mut self.config.unstable.hooks);
        self
    }

    /// Calls `f` on the spawning thread, before a new task is queued. A task that is refused because
    /// shutdown has begun gets no hook.
    pub fn on_task_spawn<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.hooks(|hooks| hooks.on_spawn = task_hook(f))
    }

    /// Calls `f` on a worker that is about to poll a task, or to drop one that was aborted.
    pub fn on_before_task_poll<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.hooks(|hooks| hooks.before_poll = task_hook(f))
    }

    /// Calls `f` on the same thread once that is over. Another may be polling the task by then.
    pub fn on_after_task_poll<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.hooks(|hooks| hooks.after_poll = task_hook(f))
    }

    /// Calls `f` once for each task that has finished, panicked, or been dropped by an abort or a
    /// shutdown. Its handle may have resolved by then.
    pub fn on_task_terminate<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.hooks(|hooks| hooks.on_terminate = task_hook(f))
    }

    /// Makes each worker run the tasks that it spawns and wakes first in, first out, as
    /// `current_thread` does. By default the newest may go first.
    pub fn disable_lifo_slot(&mut self) -> &mut Self {
        self.config.unstable.disable_lifo_slot = true;
        self
    }

    /// Makes the choices of `select!` follow from `seed`, in `block_on` and on the runtime's threads.
    /// Tasks keep their usual order; [`seed`](Self::seed) draws that too, and comes before this.
    pub fn rng_seed(&mut self, seed: RngSeed) -> &mut Self {
        self.config.unstable.rng_seed = Some(seed.0);
        self
    }

    /// Changes nothing: each worker always has a timer wheel of its own.
    pub fn enable_alt_timer(&mut self) -> &mut Self {
        self
    }

    /// Changes nothing: other workers always take over the timers and sockets of one that is in a
    /// long poll.
    pub fn enable_eager_driver_handoff(&mut self) -> &mut Self {
        self
    }

    /// Changes nothing: the blocking pool has one kind of queue.
    pub fn enable_sharded_blocking_queue(&mut self) -> &mut Self {
        self
    }

    /// Times each poll, for
    /// [`poll_time_histogram_bucket_count`](crate::RuntimeMetrics::poll_time_histogram_bucket_count).
    /// By default there are ten buckets of 100 µs.
    pub fn enable_metrics_poll_time_histogram(&mut self) -> &mut Self {
        self.hooks(|hooks| hooks.poll_times.is_enabled = true)
    }

    /// The buckets of the histogram of poll times, if that is enabled.
    pub fn metrics_poll_time_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.hooks(|hooks| hooks.poll_times.buckets = configuration.0)
    }

    /// Times how long each task is queued, for [`TaskMeta::schedule_latency`].
    pub fn track_task_schedule_latency(&mut self) -> &mut Self {
        self.hooks(|hooks| hooks.tracks_latency = true)
    }

    /// [Tracks](Self::track_task_schedule_latency) how long each task is queued, and keeps a histogram
    /// of that. By default there are ten buckets of 100 µs.
    pub fn enable_metrics_schedule_latency_histogram(&mut self) -> &mut Self {
        self.track_task_schedule_latency().hooks(|hooks| hooks.latencies.is_enabled = true)
    }

    /// The buckets of the histogram of schedule latencies, if that is enabled.
    pub fn metrics_schedule_latency_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.hooks(|hooks| hooks.latencies.buckets = configuration.0)
    }

    fn legacy_histogram(&mut self, set: impl FnOnce(&mut Legacy)) -> &mut Self {
        self.hooks(|hooks| {
            let mut legacy = Legacy::of(hooks.poll_times.buckets);
            set(&mut legacy);
            hooks.poll_times.buckets = legacy.buckets();
        })
    }

    /// Whether the buckets of poll times are equal, or double each time.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    pub fn metrics_poll_count_histogram_scale(
        &mut self,
        histogram_scale: HistogramScale,
    ) -> &mut Self {
        self.legacy_histogram(|legacy| legacy.scale = histogram_scale)
    }

    /// The width of the first bucket of poll times. If they double, it is rounded up to a power of two
    /// nanoseconds.
    ///
    /// # Panics
    /// If `resolution` is zero.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    #[track_caller]
    pub fn metrics_poll_count_histogram_resolution(&mut self, resolution: Duration) -> &mut Self {
        let resolution = positive_nanos("resolution", resolution);
        self.legacy_histogram(|legacy| legacy.resolution = resolution)
    }

    /// How many buckets of poll times there are.
    ///
    /// # Panics
    /// If `buckets` is 0.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    #[track_caller]
    pub fn metrics_poll_count_histogram_buckets(&mut self, buckets: usize) -> &mut Self {
        let buckets = crate::builder::positive("buckets", buckets);
        self.legacy_histogram(|legacy| legacy.count = buckets)
    }
}
