//! The report of a poll that holds a worker too long, and the sleep of the thread that looks for one.
//!
//! The monitor looks at every worker four times in a threshold. Once it finds nothing happening, it
//! sleeps until a poll starts. It announces that sleep, passes a fence, and looks again; a worker
//! publishes its poll, passes a fence, and reads the announcement. So one of them sees the other.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use rt_task::loom::atomic::Ordering::{Relaxed, SeqCst};
use rt_task::loom::atomic::{AtomicBool, fence};
use rt_task::loom::{Condvar, Mutex};
use rt_task::{Id, Priority, SpawnSite};

use crate::stack::SiteNames;

/// A poll that is holding its worker. See [`Builder::on_stall`](crate::Builder::on_stall).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// The task, or `None` for the future of a `current_thread` `block_on`.
    pub id: Option<Id>,
    /// The task's name, if it has one.
    pub name: Option<Arc<str>>,
    /// The task's priority, or `Normal` for a `block_on`.
    pub priority: Priority,
    /// Where the task was spawned, or `block_on` was called.
    pub site: &'static Location<'static>,
    /// The worker that it holds.
    pub worker: usize,
    /// How long it has held it, at least.
    pub elapsed: Duration,
    pub(crate) spawn_site: SpawnSite,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.id, &self.name) {
            (None, _) => write!(f, "block_on")?,
            (Some(id), None) => write!(f, "task {id}")?,
            (Some(id), Some(name)) => write!(f, "task {id} {name:?}")?,
        }
        let (Self { worker, elapsed, .. }, site) = (self, SiteNames::default().of(self.spawn_site));
        write!(f, " from {site} has held worker {worker} for {elapsed:.1?}")
    }
}

type ReportFn = dyn Fn(&Stall) + Send + Sync;

#[derive(Clone)]
pub(crate) struct StallHook {
    pub(crate) threshold: Duration,
    /// `None` prints the report, with the thread's stack.
    pub(crate) report: Option<Arc<ReportFn>>,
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
    pub(crate) fn pause(&self, period: Duration) -> bool {
        let mut stopped = self.stopped.lock();
        if !*stopped {
            self.changed.wait_for(&mut stopped, period);
        }
        !*stopped
    }
}
