//! The user's task hooks, and the timing of polls for histograms. They hear of a runtime's own tasks
//! beside its [observer](super::observer), and unlike that they may spawn and wake.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rt_task::clock::{self, Nanos};
use rt_task::{Id, Ran, Task, TaskInfo};

use super::UNSTABLE;
use super::histogram::{Buckets, Histogram};

/// It trades contention between workers against memory.
const SHARDS_PER_WORKER: usize = 16;
/// A shard with room for no more than this is not worth shrinking after a burst.
const KEPT_ROOM: usize = 256;

/// The task that a hook is called for.
#[derive(Debug)]
pub struct TaskMeta<'a> {
    task: TaskInfo,
    latency: Option<Nanos>,
    _call: PhantomData<&'a ()>,
}

impl TaskMeta<'_> {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.task.id
    }

    /// Where it was spawned.
    pub fn spawned_at(&self) -> &'static Location<'static> {
        self.task.site.location()
    }

    /// How long it was queued before this poll: since its spawn, the wake that ended its wait, or the
    /// end of a poll during which it was woken.
    ///
    /// It is `Some` in the two poll hooks, if the runtime
    /// [tracks it](crate::Builder::track_task_schedule_latency).
    pub fn schedule_latency(&self) -> Option<Duration> {
        self.latency.map(Duration::from_nanos)
    }
}

pub(crate) type TaskHook = Arc<dyn Fn(&TaskMeta<'_>) + Send + Sync>;

#[derive(Clone, Copy, Default)]
pub(crate) struct HistogramSettings {
    pub(crate) is_enabled: bool,
    pub(crate) buckets: Buckets,
}

#[derive(Clone, Default)]
pub(crate) struct HookSettings {
    pub(crate) on_spawn: Option<TaskHook>,
    pub(crate) before_poll: Option<TaskHook>,
    pub(crate) after_poll: Option<TaskHook>,
    pub(crate) on_terminate: Option<TaskHook>,
    pub(crate) tracks_latency: bool,
    pub(crate) poll_times: HistogramSettings,
    pub(crate) latencies: HistogramSettings,
}

impl HookSettings {
    /// `None` unless something is asked for.
    pub(crate) fn open(&self, workers: usize) -> Option<Box<TaskHooks>> {
        let hooks = [&self.on_spawn, &self.before_poll, &self.after_poll, &self.on_terminate];
        let is_wanted = hooks.iter().any(|it| it.is_some())
            || self.tracks_latency
            || self.poll_times.is_enabled;
        let open =
            |it: HistogramSettings| it.is_enabled.then(|| Histogram::new(it.buckets, workers));
        (UNSTABLE && is_wanted).then(|| {
            Box::new(TaskHooks {
                settings: self.clone(),
                queued_at: self.tracks_latency.then(|| QueuedAt::new(workers)),
                poll_times: open(self.poll_times),
                latencies: open(self.latencies),
            })
        })
    }
}

pub(crate) struct TaskHooks {
    settings: HookSettings,
    queued_at: Option<QueuedAt>,
    pub(crate) poll_times: Option<Histogram>,
    pub(crate) latencies: Option<Histogram>,
}

impl TaskHooks {
    pub(crate) fn spawned(&self, task: &Task) {
        call(self.settings.on_spawn.as_ref(), task.info(), None);
        self.queued(task);
    }

    /// The caller holds the task, and is about to queue it. This runs no user code.
    pub(crate) fn queued(&self, task: &Task) {
        if let Some(times) = self.queued_at.as_ref().filter(|_| !task.is_stand_in()) {
            times.insert(task.id());
        }
    }

    /// Has `run` poll `task`, or drop it because it was aborted.
    pub(crate) fn around_poll(
        &self,
        worker: usize,
        task: TaskInfo,
        run: impl FnOnce() -> Ran,
    ) -> Ran {
        let queued_at = self.queued_at.as_ref().and_then(|times| times.take(task.id));
        let latency = queued_at.map(|then| clock::exact().saturating_sub(then));
        if let Some((histogram, latency)) = self.latencies.as_ref().zip(latency) {
            histogram.record(worker, latency);
        }
        call(self.settings.before_poll.as_ref(), task, latency);
        let timing = self.poll_times.as_ref().map(|histogram| (histogram, clock::exact()));
        let ran = run();
        if let Some((histogram, start)) = timing {
            histogram.record(worker, clock::exact().saturating_sub(start));
        }
        match &ran {
            Ran::Finished => call(self.settings.on_terminate.as_ref(), task, None),
            Ran::Again { task, .. } => self.queued(task),
            Ran::Waiting(_) => {}
        }
        call(self.settings.after_poll.as_ref(), task, latency);
        ran
    }

    /// The task has ended outside a worker's poll: in a shutdown, or in a dump.
    pub(crate) fn dropped(&self, task: TaskInfo) {
        self.queued_at.as_ref().map(|times| times.take(task.id));
        call(self.settings.on_terminate.as_ref(), task, None);
    }
}

fn call(hook: Option<&TaskHook>, task: TaskInfo, latency: Option<Nanos>) {
    if let Some(hook) = hook {
        rt_task::contain(|| hook(&TaskMeta { task, latency, _call: PhantomData }));
    }
}

/// When each task that is in a queue was put there. A task's cell has no room for that.
struct QueuedAt(Box<[Shard]>);

type Shard = CachePadded<Mutex<HashMap<Id, Nanos>>>;

impl QueuedAt {
    fn new(workers: usize) -> Self {
        Self((0..workers * SHARDS_PER_WORKER).map(|_| Shard::default()).collect())
    }

    fn shard(&self, task: Id) -> &Shard {
        &self.0[task.as_u64() as usize % self.0.len()]
    }

    fn insert(&self, task: Id) {
        let now = clock::exact();
        self.shard(task).lock().insert(task, now);
    }

    fn take(&self, task: Id) -> Option<Nanos> {
        let mut times = self.shard(task).lock();
        let (time, left) = (times.remove(&task), times.len());
        if times.capacity() > KEPT_ROOM.max(8 * left) {
            times.shrink_to(2 * left);
        }
        time
    }
}
