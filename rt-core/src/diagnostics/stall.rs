//! Reports of polls that hold a worker too long, from a thread of their own.
//!
//! The monitor looks at every worker four times in a threshold, and sleeps for good once it finds
//! nothing happening. It says that it will, passes a fence, and looks again; a worker publishes its
//! poll, passes a fence, and reads what the monitor said. So one of them sees the other.

use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use rt_task::Id;
use rt_task::loom::atomic::Ordering::{Relaxed, SeqCst};
use rt_task::loom::atomic::{AtomicBool, fence};
use rt_task::loom::{Condvar, Mutex};

use super::names::name_of;
use crate::Handle;
use crate::scheduler::Scheduler;

/// The least time between two looks, whatever the threshold.
const MIN_PERIOD: Duration = Duration::from_micros(250);

/// A poll that is holding its worker. See [`Builder::on_stall`](crate::Builder::on_stall).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// The task, or `None` for the future of a `current_thread` `block_on`.
    pub id: Option<Id>,
    /// The task's name, if it has one.
    pub name: Option<Arc<str>>,
    /// Where the task was spawned, or `block_on` was called.
    pub site: &'static Location<'static>,
    /// The worker that it holds.
    pub worker: usize,
    /// How long it has held it, at least.
    pub elapsed: Duration,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.id, &self.name) {
            (None, _) => write!(f, "block_on")?,
            (Some(id), None) => write!(f, "task {id}")?,
            (Some(id), Some(name)) => write!(f, "task {id} {name:?}")?,
        }
        let Self { site, worker, elapsed, .. } = self;
        write!(
            f,
            " from {}:{} has held worker {worker} for {elapsed:.1?}",
            site.file(),
            site.line()
        )
    }
}

#[derive(Clone)]
pub(crate) struct StallHook {
    pub(crate) threshold: Duration,
    pub(crate) report: Arc<dyn Fn(&Stall) + Send + Sync>,
}

pub(crate) struct StallMonitor {
    dormant: AtomicBool,
    stopped: Mutex<bool>,
    changed: Condvar,
}

impl StallMonitor {
    pub(crate) fn new() -> Self {
        Self {
            dormant: AtomicBool::new(false),
            stopped: Mutex::new(false),
            changed: Condvar::new(),
        }
    }

    /// For a worker that has published the start of a poll.
    pub(crate) fn rouse(&self) {
        fence(SeqCst);
        if self.dormant.load(Relaxed) {
            let _stopped = self.stopped.lock();
            self.dormant.store(false, Relaxed);
            self.changed.notify_one();
        }
    }

    pub(crate) fn stop(&self) {
        *self.stopped.lock() = true;
        self.changed.notify_one();
    }

    /// Sleeps until a poll starts, unless `is_quiet` finds that one has.
    pub(crate) fn sleep_if(&self, is_quiet: impl FnOnce() -> bool) {
        let mut stopped = self.stopped.lock();
        self.dormant.store(true, Relaxed);
        fence(SeqCst);
        if !is_quiet() {
            self.dormant.store(false, Relaxed);
        }
        while self.dormant.load(Relaxed) && !*stopped {
            self.changed.wait(&mut stopped);
        }
    }

    /// Returns false if the runtime has ended.
    fn pause(&self, period: Duration) -> bool {
        let mut stopped = self.stopped.lock();
        if !*stopped {
            self.changed.wait_for(&mut stopped, period);
        }
        !*stopped
    }
}

/// The poll that a worker was last seen to have started.
#[derive(Clone, Copy)]
struct Sighting {
    polls: u32,
    /// When it was first seen in progress.
    since: Option<Instant>,
    reported: bool,
}

/// Starts the monitor's thread, if the runtime has a hook.
pub(crate) fn start(handle: &Handle) -> io::Result<()> {
    let Some(hook) = handle.scheduler.config.on_stall.clone() else { return Ok(()) };
    let runtime = handle.clone();
    handle.scheduler.threads.start(move || monitor(&runtime.scheduler, &hook))
}

fn monitor(scheduler: &Scheduler, hook: &StallHook) {
    let monitor = scheduler.stall_monitor.as_ref().expect("a hook comes with a monitor");
    let stations = &scheduler.stations;
    let mut seen = vec![Sighting { polls: 0, since: None, reported: false }; stations.len()];
    loop {
        let quiet = |seen: &[Sighting]| {
            let mut all = stations.iter().zip(seen);
            all.all(|(at, seen)| at.polls() == seen.polls && at.polling.get().is_none())
        };
        if quiet(&seen) {
            monitor.sleep_if(|| quiet(&seen));
        }
        let mut next_look = hook.threshold / 4;
        for (worker, (station, seen)) in stations.iter().zip(&mut seen).enumerate() {
            let (now, polling, polls) = (Instant::now(), station.polling.get(), station.polls());
            if polls != seen.polls || polling.is_none() {
                *seen = Sighting { polls, since: None, reported: false };
            }
            let Some((id, site)) = polling.filter(|_| !seen.reported) else { continue };
            let elapsed = seen.since.map_or(Duration::ZERO, |since| now - since);
            match seen.since {
                Some(_) if elapsed >= hook.threshold => {
                    seen.reported = true;
                    let stall = Stall { id, name: id.and_then(name_of), site, worker, elapsed };
                    rt_task::contain(|| (hook.report)(&stall));
                }
                Some(_) => next_look = next_look.min(hook.threshold - elapsed),
                None => seen.since = Some(Instant::now()),
            }
        }
        if !monitor.pause(next_look.max(MIN_PERIOD)) {
            return;
        }
    }
}
