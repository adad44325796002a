//! The runtime's observer, which hands each event to every session that is open.
//!
//! Each worker reports into a lane of its own, where each session has a [`Sink`]. A lane's lock is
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

use crate::clock::{self, Mark, Period, Ticks};

/// The lanes that threads with no worker share, after those of the workers.
pub(crate) const OUTSIDE_LANES: usize = 8;

/// Why a task enters a queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Spawn,
    /// The end of a wait of this kind.
    Wake(Wait),
}

/// One session's share of one lane. See [`Observer`] for the order in which events may come.
pub(crate) trait Sink: Any + Send {
    fn queued(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>, cause: Cause);
    fn poll_started(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>);
    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd);
    fn named(&mut self, task: Id, name: &str);
    /// Returns whether the task's poll is open in this lane.
    fn labelled(&mut self, now: Ticks, task: Id, label: Option<Label>) -> bool;
}

/// A sink for each session, with its number. The order is the same in every lane.
type Sinks = Vec<(usize, Box<dyn Sink>)>;

struct Lanes {
    lanes: Box<[CachePadded<SpinLock<Sinks>>]>,
    closed: OnceLock<Mark>,
    on_close: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Lanes {
    #[inline]
    fn tell(&self, worker: Option<usize>, mut tell: impl FnMut(&mut dyn Sink, Ticks)) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static TURN: usize = THREADS.fetch_add(1, Relaxed) % OUTSIDE_LANES);

        let lane = worker.unwrap_or_else(|| self.lanes.len() - 1 - TURN.with(|turn| *turn));
        let mut sinks = self.lanes[lane].lock();
        // Read under the lock, so that it falls within each of these sessions.
        let now = clock::now();
        sinks.iter_mut().for_each(|(_, sink)| tell(&mut **sink, now));
    }

    /// A session starts and stops in all lanes at once, so it misses nothing between two events
    /// that it hears of.
    fn lock_all(&self) -> Vec<SpinGuard<'_, Sinks>> {
        self.lanes.iter().map(|lane| lane.lock()).collect()
    }
}

impl Service for Lanes {
    fn open(runtime: &Handle) -> Self {
        let lanes =
            (0..driver::workers(runtime) + OUTSIDE_LANES).map(|_| SpinLock::new(Vec::new()).into());
        Self { lanes: lanes.collect(), closed: OnceLock::new(), on_close: Mutex::new(None) }
    }
}

impl Observer for Lanes {
    fn spawned(&self, worker: Option<usize>, task: TaskInfo) {
        self.tell(worker, |sink, now| sink.queued(now, task, None, Cause::Spawn));
    }

    fn woken(&self, worker: Option<usize>, task: &Task) {
        let (info, label, cause) = (task.info(), task.label(), Cause::Wake(task.waited_for()));
        self.tell(worker, |sink, now| sink.queued(now, info, label, cause));
    }

    fn poll_started(&self, worker: Option<usize>, task: TaskInfo, label: Option<Label>) {
        self.tell(worker, |sink, now| sink.poll_started(now, task, label));
    }

    fn poll_ended(&self, worker: Option<usize>, task: TaskInfo, end: PollEnd) {
        self.tell(worker, |sink, now| sink.poll_ended(now, task.id, end));
    }

    fn named(&self, worker: Option<usize>, task: Id, name: &str) {
        self.tell(worker, |sink, _| sink.named(task, name));
    }

    /// The poll is in the lane where it started: that of the thread for a `LocalSet`'s task, and that of
    /// any worker after a `block_in_place`.
    fn labelled(&self, worker: Option<usize>, task: Id, label: Option<Label>) {
        let workers = (0..self.lanes.len() - OUTSIDE_LANES).map(Some);
        for lane in worker.map(Some).into_iter().chain([None]).chain(workers) {
            let mut is_here = false;
            self.tell(lane, |sink, now| is_here |= sink.labelled(now, task, label));
            if is_here {
                return;
            }
        }
    }

    fn close(&self) {
        self.closed.get_or_init(Mark::now);
        let on_close = self.on_close.lock().take();
        on_close.into_iter().for_each(|run| run());
    }
}

/// Has `run` called when `runtime` ends. A runtime has one such hook.
pub(crate) fn on_close(runtime: &Handle, run: impl FnOnce() + Send + 'static) {
    *driver::observer::<Lanes>(runtime).on_close.lock() = Some(Box::new(run));
}

/// Keeps a sink in each of a runtime's lanes.
#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) runtime: Handle,
    number: usize,
    start: Mark,
}

impl Session {
    /// `sink` is given the lane's worker, if it has one.
    pub(crate) fn start<S: Sink>(runtime: &Handle, sink: impl Fn(Option<usize>) -> S) -> Self {
        static SESSIONS: AtomicUsize = AtomicUsize::new(0);
        let (number, workers) = (SESSIONS.fetch_add(1, Relaxed), driver::workers(runtime));

        let mut lanes = driver::observer::<Lanes>(runtime).lock_all();
        for (index, lane) in lanes.iter_mut().enumerate() {
            lane.push((number, Box::new(sink((index < workers).then_some(index)))));
        }
        let start = Mark::now();
        driver::set_observing(runtime, true);
        Self { runtime: runtime.clone(), number, start }
    }

    /// Returns the sinks, those of the workers first.
    pub(crate) fn stop<S: Sink>(self) -> (Vec<S>, Period) {
        let sinks = self.detach().into_iter().map(|sink| sink as Box<dyn Any>);
        let closed = driver::observer::<Lanes>(&self.runtime).closed.get();
        let period = Period { start: self.start, end: closed.copied().unwrap_or_else(Mark::now) };
        (
            sinks.map(|sink| *sink.downcast().expect("the type that it started with")).collect(),
            period,
        )
    }

    fn detach(&self) -> Vec<Box<dyn Sink>> {
        let mut lanes = driver::observer::<Lanes>(&self.runtime).lock_all();
        let Some(at) = lanes[0].iter().position(|(number, _)| *number == self.number) else {
            return Vec::new();
        };
        driver::set_observing(&self.runtime, lanes[0].len() > 1);
        lanes.iter_mut().map(|lane| lane.remove(at).1).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.detach();
    }
}

/// The polls that a lane has seen start and not end. There are several only after `block_in_place`.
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
