//! The runtime's observer, which hands each event to every session: a running `Profiler` or `Recorder`.
//!
//! Each worker reports into a shard of its own, where each session has an [`EventSink`]. A shard's lock is
//! contended only when a session starts or stops, or after a `block_in_place`.

#![forbid(unsafe_code)]

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rt_core::Handle;
use rt_core::driver::{self, Observer, PollEnd, Service};
use rt_task::budget::Wait;
use rt_task::spin::{SpinGuard, SpinLock};
use rt_task::{Id, Label, Task, TaskInfo};

use crate::clock::{self, ClockReading, Period, Ticks};

/// The shards that threads with no worker share, after those of the workers.
pub(crate) const EXTERNAL_SHARDS: usize = 8;

/// Why a task enters a queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Spawn,
    /// The end of a wait of this kind.
    Wake(Wait),
}

/// What one session records in one shard. See [`Observer`] for the order in which events may come.
pub(crate) trait EventSink: Any + Send {
    fn queued(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>, cause: Cause);
    fn poll_started(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>);
    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd);
    fn named(&mut self, task: Id, name: &str);
    /// Returns whether the task's poll is open in this shard.
    fn labelled(&mut self, now: Ticks, task: Id, label: Option<Label>) -> bool;
}

/// A sink for each session, with its number. The order is the same in every shard.
type Sinks = Vec<(usize, Box<dyn EventSink>)>;

struct Shards {
    shards: Box<[CachePadded<SpinLock<Sinks>>]>,
    closed: OnceLock<ClockReading>,
    on_close: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Shards {
    #[inline]
    fn dispatch(&self, worker: Option<usize>, mut dispatch: impl FnMut(&mut dyn EventSink, Ticks)) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % EXTERNAL_SHARDS);

        let shard = worker.unwrap_or_else(|| self.shards.len() - 1 - SHARD.with(|index| *index));
        let mut sinks = self.shards[shard].lock();
        // Read under the lock, so that it falls within each of these sessions.
        let now = clock::now();
        sinks.iter_mut().for_each(|(_, sink)| dispatch(&mut **sink, now));
    }

    /// A session starts and stops in all shards at once, so it misses nothing between two events
    /// that it records.
    fn lock_all(&self) -> Vec<SpinGuard<'_, Sinks>> {
        self.shards.iter().map(|shard| shard.lock()).collect()
    }
}

impl Service for Shards {
    fn open(runtime: &Handle) -> Self {
        let shards = (0..driver::workers(runtime) + EXTERNAL_SHARDS)
            .map(|_| SpinLock::new(Vec::new()).into());
        Self { shards: shards.collect(), closed: OnceLock::new(), on_close: Mutex::new(None) }
    }
}

impl Observer for Shards {
    fn spawned(&self, worker: Option<usize>, task: TaskInfo) {
        self.dispatch(worker, |sink, now| sink.queued(now, task, None, Cause::Spawn));
    }

    fn woken(&self, worker: Option<usize>, task: &Task) {
        let (info, label, cause) = (task.info(), task.label(), Cause::Wake(task.waited_for()));
        self.dispatch(worker, |sink, now| sink.queued(now, info, label, cause));
    }

    fn poll_started(&self, worker: Option<usize>, task: TaskInfo, label: Option<Label>) {
        self.dispatch(worker, |sink, now| sink.poll_started(now, task, label));
    }

    fn poll_ended(&self, worker: Option<usize>, task: TaskInfo, end: PollEnd) {
        self.dispatch(worker, |sink, now| sink.poll_ended(now, task.id, end));
    }

    fn named(&self, worker: Option<usize>, task: Id, name: &str) {
        self.dispatch(worker, |sink, _| sink.named(task, name));
    }

    /// The poll is in the shard where it started: that of the thread for a `LocalSet`'s task, and that of
    /// any worker after a `block_in_place`.
    fn labelled(&self, worker: Option<usize>, task: Id, label: Option<Label>) {
        let workers = (0..self.shards.len() - EXTERNAL_SHARDS).map(Some);
        for shard in worker.map(Some).into_iter().chain([None]).chain(workers) {
            let mut is_here = false;
            self.dispatch(shard, |sink, now| is_here |= sink.labelled(now, task, label));
            if is_here {
                return;
            }
        }
    }

    fn close(&self) {
        self.closed.get_or_init(ClockReading::now);
        let on_close = self.on_close.lock().take();
        on_close.into_iter().for_each(|run| run());
    }
}

/// Has `run` called when `runtime` ends. A runtime has one such hook.
pub(crate) fn on_close(runtime: &Handle, run: impl FnOnce() + Send + 'static) {
    *driver::observer::<Shards>(runtime).on_close.lock() = Some(Box::new(run));
}

/// Keeps a sink in each of a runtime's shards.
#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) runtime: Handle,
    number: usize,
    start: ClockReading,
}

impl Session {
    /// `sink` is given the shard's worker, if it has one.
    pub(crate) fn start<S: EventSink>(runtime: &Handle, sink: impl Fn(Option<usize>) -> S) -> Self {
        static SESSIONS: AtomicUsize = AtomicUsize::new(0);
        let (number, workers) = (SESSIONS.fetch_add(1, Relaxed), driver::workers(runtime));

        let mut shards = driver::observer::<Shards>(runtime).lock_all();
        for (index, shard) in shards.iter_mut().enumerate() {
            shard.push((number, Box::new(sink((index < workers).then_some(index)))));
        }
        let start = ClockReading::now();
        driver::set_observing(runtime, true);
        Self { runtime: runtime.clone(), number, start }
    }

    /// Returns the sinks, those of the workers first.
    pub(crate) fn stop<S: EventSink>(self) -> (Vec<S>, Period) {
        let sinks = self.detach().into_iter().map(|sink| sink as Box<dyn Any>);
        let closed = driver::observer::<Shards>(&self.runtime).closed.get();
        let period =
            Period { start: self.start, end: closed.copied().unwrap_or_else(ClockReading::now) };
        (
            sinks.map(|sink| *sink.downcast().expect("the type that it started with")).collect(),
            period,
        )
    }

    fn detach(&self) -> Vec<Box<dyn EventSink>> {
        let mut shards = driver::observer::<Shards>(&self.runtime).lock_all();
        let Some(at) = shards[0].iter().position(|(number, _)| *number == self.number) else {
            return Vec::new();
        };
        driver::set_observing(&self.runtime, shards[0].len() > 1);
        shards.iter_mut().map(|shard| shard.remove(at).1).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.detach();
    }
}

/// The polls that a shard has seen start and not end. There are several only after `block_in_place`.
pub(crate) struct OpenPolls<T>(Vec<(Id, T)>);

impl<T> OpenPolls<T> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    pub(crate) fn start(&mut self, task: Id, poll: T) {
        self.0.push((task, poll));
    }

    /// Gives `None` for a poll that started before the session.
    #[inline]
    pub(crate) fn end(&mut self, task: Id) -> Option<T> {
        let (at, last) = (self.0.iter().position(|(id, _)| *id == task)?, self.0.len() - 1);
        if at != last {
            rt_task::cold_path();
            self.0.swap(at, last);
        }
        self.0.pop().map(|(_, poll)| poll)
    }

    pub(crate) fn any(&self) -> Option<Id> {
        self.0.last().map(|(id, _)| *id)
    }
}

/// What a report calls a runtime.
pub(crate) fn title(runtime: &Handle) -> String {
    let name = runtime.name().map_or_else(|| runtime.id().to_string(), |name| format!("{name:?}"));
    match driver::workers(runtime) {
        1 => format!("runtime {name} (1 worker)"),
        workers => format!("runtime {name} ({workers} workers)"),
    }
}
