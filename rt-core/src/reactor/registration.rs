//! A descriptor's place in a worker's poller, which moves when its task does.

#![forbid(unsafe_code)]

use std::os::fd::RawFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{io, mem};

use mio::Token;
use parking_lot::Mutex;

use super::flows::rank;
use super::interest::{Interest, Ready};
use super::source::{Sources, shutdown_error};
use super::state::{Condition, Report, State};
use super::waiters::Place;
use crate::Handle;

/// After this many waits a descriptor is no passing one, and is worth a system call to adjust.
const SETTLING_WAITS: u8 = 32;
/// How many times a task waits on other workers before its descriptor follows against its rank.
/// It trades the two system calls of a move against how soon a lasting imbalance is corrected.
const MAX_STRAYS: u8 = 32;
/// A worker with more descriptors than this has work for a sibling without splitting a flow.
const CROWD: usize = 6;

pub(super) struct Registration {
    pub(super) runtime: Handle,
    pub(super) state: Arc<State>,
    fd: RawFd,
    interest: Interest,
    home: Mutex<Home>,
}

// No code of the caller's runs while any part of a registration is half changed.
impl UnwindSafe for Registration {}
impl RefUnwindSafe for Registration {}

/// The worker whose poller has the descriptor, and its token there.
#[derive(Clone, Copy)]
struct Home {
    worker: usize,
    token: Token,
    watched: Interest,
    flow: u16,
    waits: u8,
    /// How many of the waits since it came here were on other workers.
    strays: u8,
    /// Whether a task has been put off since shutdown.
    refused: bool,
}

impl Registration {
    pub(super) fn new(
        runtime: &Handle,
        fd: RawFd,
        interest: Interest,
        state: State,
    ) -> io::Result<Self> {
        let state = Arc::new(state);
        if runtime.scheduler.is_current_thread() {
            runtime.scheduler.stations[0].poller.open(true)?;
        }
        // The first worker's poller is now open. Another's takes a descriptor to open.
        let worker =
            runtime.scheduler.current_worker().filter(|&at| open(runtime, at)).unwrap_or(0);
        let token = runtime.scheduler.stations[worker].poller.sources.add(fd, interest, &state)?;
        let home = Mutex::new(Home {
            worker,
            token,
            watched: interest,
            flow: fd as u16,
            waits: 0,
            strays: 0,
            refused: false,
        });
        Ok(Self { runtime: runtime.clone(), state, fd, interest, home })
    }

    /// Waits until `condition` is met, keeping the waker at `place`.
    #[inline]
    pub(super) fn poll(
        &self,
        cx: &Context<'_>,
        condition: Condition,
        place: &mut Place,
    ) -> Poll<io::Result<Report>> {
        loop {
            let report = self.state.report(condition);
            if report.is_shut_down() {
                return self.refuse(cx);
            }
            if report.is_met() {
                return Poll::Ready(Ok(report));
            }
            if let Some(alone) = self.state.wait(condition, place, cx.waker()) {
                self.settle(alone);
                return Poll::Pending;
            }
        }
    }

    #[cold]
    fn refuse(&self, cx: &Context<'_>) -> Poll<io::Result<Report>> {
        // A task is about to be dropped, and an error would only be noise. If it asks again, the
        // worker is not going to stop: another executor is blocking inside the task.
        let in_task = self.runtime.scheduler.current_worker().is_some();
        if in_task && !mem::replace(&mut self.home.lock().refused, true) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Err(shutdown_error()))
    }

    /// Forgets what `report` said, but for `keep`, and returns it without that.
    #[inline]
    pub(super) fn clear(&self, report: Report, keep: Ready) -> Report {
        let left = self.state.clear(report, keep);
        if report.concerns_writing() {
            self.watch_writes(&mut self.home.lock());
        }
        left
    }

    /// Called as a task begins to wait. It adjusts the registration to how the descriptor is used.
    fn settle(&self, alone: bool) {
        let mut home = self.home.lock();
        home.waits = home.waits.saturating_add(1);
        if home.waits == SETTLING_WAITS {
            self.watch_writes(&mut home);
        }
        // Following two tasks would move the descriptor back and forth.
        if alone {
            self.follow(&mut home);
        }
    }

    /// Asks for write events only while they would be news. A Unix or UDP socket otherwise gets one
    /// for every message that it sends.
    fn watch_writes(&self, home: &mut Home) {
        let wanted = self.state.still_to_watch(self.interest);
        if wanted != home.watched {
            self.sources(home.worker).change(self.fd, home.token, wanted);
            home.watched = wanted;
        }
    }

    /// Moves to another poller if there is reason to. That reports at once whatever is ready.
    ///
    /// While its task is at home, it goes to the worker's host, or after the rest of its flow.
    ///
    /// Otherwise it may follow the task. Each flow ranks the workers, and moves at once only
    /// upwards. So a task that is stolen or woken here and there does not drag its descriptor about,
    /// while an idle worker still gains half of what it steals. It always leaves a worker whose polls
    /// are too long to serve it promptly, and no other that has time to spare.
    fn follow(&self, home: &mut Home) {
        let scheduler = &*self.runtime.scheduler;
        let Some((worker, host)) = scheduler.with_own_worker(|it| (it.index, it.host())) else {
            return;
        };
        let (flows, station) = (&scheduler.flows, &scheduler.stations[home.worker]);
        if worker == home.worker {
            let welcomes = |&to: &usize| to != worker && !scheduler.stations[to].is_lagging();
            // Only the first worker's poller is sure to be open.
            let host = host.filter(|&to| to == 0 || self.sources(to).any());
            if let Some(to) = host.or_else(|| flows.leader(home.flow).filter(welcomes)) {
                self.move_to(to, home);
            }
            return;
        }
        home.strays = home.strays.saturating_add(1);
        let free = !station.is_roomy();
        let rises = free && rank(home.flow, worker) > rank(home.flow, home.worker);
        // A few conversations are better off with a core for each end.
        let crowded = rises && station.poller.sources.len() > CROWD;
        if (rises || free && home.strays >= MAX_STRAYS || station.is_lagging())
            && open(&self.runtime, worker)
        {
            self.move_to(worker, home);
            if crowded {
                flows.lead(home.flow, home.worker);
            }
        }
    }

    /// On failure it stays.
    fn move_to(&self, worker: usize, home: &mut Home) {
        self.runtime.scheduler.flows.forget(home.flow);
        if let Ok(token) = self.sources(worker).add(self.fd, home.watched, &self.state) {
            self.sources(home.worker).remove(self.fd, home.token);
            *home = Home { worker, token, strays: 0, ..*home };
        }
    }

    pub(super) fn set_flow(&mut self, flow: u16) {
        self.home.get_mut().flow = flow;
    }

    fn sources(&self, worker: usize) -> &Sources {
        &self.runtime.scheduler.stations[worker].poller.sources
    }
}

/// Opens the poller of the worker that this thread holds, and returns whether it could.
fn open(runtime: &Handle, worker: usize) -> bool {
    !runtime.scheduler.is_closed() && runtime.scheduler.stations[worker].poller.open_io().is_ok()
}

impl Drop for Registration {
    fn drop(&mut self) {
        let home = *self.home.get_mut();
        self.runtime.scheduler.flows.forget(home.flow);
        self.sources(home.worker).remove(self.fd, home.token);
    }
}
