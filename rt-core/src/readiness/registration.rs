//! A descriptor's registration with a poller.

#![forbid(unsafe_code)]

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{io, mem};

use parking_lot::Mutex;
use rt_task::budget::{Wait, waking_as};

use crate::handle::Handle;
use crate::reactor::{
    Condition, IS_ONE_SHOT, Interest, Poller, RawSource, Ready, Report, State, Token, WaiterKey,
    current_state, shutdown_error,
};
use crate::worker;

/// After this many waits a descriptor is taken to be long-lived, and worth a system call to turn
/// off write events that it does not need.
const SETTLING_WAITS: u8 = 32;

pub(super) struct Registration {
    pub(super) runtime: Handle,
    pub(super) state: Arc<State>,
    /// `None` if it registered itself, and so is never asked its state or registered again.
    source: Option<RawSource>,
    interest: Interest,
    poller: u8,
    /// `None` if it is closed, or is of a kind that is always ready.
    token: Option<Token>,
    is_closed: bool,
    usage: Mutex<Usage>,
}

// No code of the caller's runs while any part of a registration is half changed.
impl UnwindSafe for Registration {}
impl RefUnwindSafe for Registration {}

struct Usage {
    /// The events that the poller is asked for.
    watched: Interest,
    waits: u8,
    /// Whether a task has been given `Pending` in place of the shutdown error.
    refused: bool,
}

impl Registration {
    /// One that no poller knows of until [`watch`](Self::watch).
    pub(super) fn new(
        runtime: &Handle,
        source: Option<RawSource>,
        interest: Interest,
        state: State,
    ) -> Self {
        let (runtime, state) = (runtime.clone(), Arc::new(state));
        let usage = Mutex::new(Usage { watched: interest, waits: 0, refused: false });
        Self { runtime, state, source, interest, poller: 0, token: None, is_closed: false, usage }
    }

    /// Has `add` put it in its poller.
    pub(super) fn watch(
        mut self,
        add: impl FnOnce(&Poller, &Arc<State>) -> io::Result<Token>,
    ) -> io::Result<Self> {
        let poller = self.runtime.scheduler.reactor.poller_for(self.source)?;
        self.poller = poller.try_into().expect("there are few pollers");
        self.token = Some(add(self.poller(), &self.state)?);
        Ok(self)
    }

    fn unwatch(&mut self) {
        if let Some(token) = self.token.take() {
            self.poller().remove(self.source, token);
        }
    }

    pub(super) fn close(&mut self) {
        self.unwatch();
        self.is_closed = true;
        let mut wakers = Vec::new();
        self.state.shut_down(&mut wakers);
        waking_as(Wait::Io, || wakers.into_iter().for_each(rt_task::wake_contained));
    }

    /// The error for an operation after `close`, or after the runtime's shutdown.
    #[cold]
    pub(super) fn refusal(&self) -> io::Error {
        if self.is_closed {
            io::Error::new(io::ErrorKind::BrokenPipe, "the descriptor was closed by `shutdown`")
        } else {
            shutdown_error()
        }
    }

    /// Waits until `condition` is met, keeping the waker under `key`.
    #[inline]
    pub(super) fn poll(
        &self,
        cx: &Context<'_>,
        condition: Condition,
        key: &mut WaiterKey,
    ) -> Poll<io::Result<Report>> {
        loop {
            let report = self.state.report(condition);
            if report.is_shut_down() {
                return self.refuse(cx);
            }
            if report.is_met() {
                return Poll::Ready(Ok(report));
            }
            if self.state.wait(condition, key, cx.waker()) {
                self.settle();
                return Poll::Pending;
            }
        }
    }

    #[cold]
    fn refuse(&self, cx: &Context<'_>) -> Poll<io::Result<Report>> {
        // The runtime is shutting down and will drop this task, so it gets `Pending`, since an
        // error would only be noise. If it is polled again, another executor must be blocking
        // inside the task, and needs the error to return.
        let in_task = worker::index_in(&self.runtime.scheduler).is_some();
        if in_task && !self.is_closed && !mem::replace(&mut self.usage.lock().refused, true) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Err(self.refusal()))
    }

    /// Whether `condition` is met by an event that the caller may have had no way to hear of.
    ///
    /// A caller may loop on a `try_*` call and a yield. On a runtime's only worker, that yield
    /// polls the sockets. Anywhere else it may not, so this asks the kernel.
    pub(super) fn is_met_unreported(&self, condition: Condition) -> bool {
        let scheduler = &self.runtime.scheduler;
        if scheduler.workers.len() == 1 && worker::index_in(scheduler).is_some() {
            return false;
        }
        let wanted = condition.states() & (self.interest | Interest::ERROR).satisfied_by();
        !(self.current_state() & wanted).is_empty()
    }

    pub(super) fn current_state(&self) -> Ready {
        self.source.filter(|_| !self.is_closed).map_or(Ready::EMPTY, current_state)
    }

    /// Forgets what `report` said, but for `keep`.
    #[inline]
    pub(super) fn clear(&self, report: Report, keep: Ready) {
        self.state.clear(report, keep);
        if IS_ONE_SHOT || report.asked().is_writable() {
            self.watch_writes(&mut self.usage.lock());
        }
    }

    /// Forgets what `report` said, since the operation that it led to has blocked.
    #[inline]
    pub(super) fn disprove(&self, report: Report) {
        // A read or a write returns a pending error, but blocks in spite of a socket's error queue.
        let wider = report.with_unasked_error().filter(|_| !self.current_state().is_error());
        self.clear(wider.unwrap_or(report), Ready::EMPTY);
    }

    /// Called as a task begins to wait. It adjusts the registration to how the descriptor is used.
    fn settle(&self) {
        let mut usage = self.usage.lock();
        usage.waits = usage.waits.saturating_add(1);
        if usage.waits == SETTLING_WAITS {
            self.watch_writes(&mut usage);
        }
    }

    /// Asks for write events only while the descriptor is not known to be writable. A Unix or UDP
    /// socket otherwise gets one for every message that it sends. On Windows, where a registration
    /// gives one event, this also renews it.
    fn watch_writes(&self, usage: &mut Usage) {
        let wanted = self.state.still_to_watch(self.interest);
        if (IS_ONE_SHOT || wanted != usage.watched)
            && let Some((source, token)) = self.source.zip(self.token)
        {
            self.poller().change(source, token, wanted);
            usage.watched = wanted;
        }
    }

    fn poller(&self) -> &Poller {
        self.runtime.scheduler.reactor.poller(self.poller.into())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.unwatch();
    }
}
