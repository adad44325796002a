//! A descriptor's place in a worker's poller, which moves when its task does.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::RawFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::Token;
use parking_lot::Mutex;

use super::interest::Interest;
use super::source::shutdown_error;
use super::state::{Condition, Report, State};
use super::waiters::Place;
use crate::Handle;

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
}

impl Registration {
    pub(super) fn new(
        runtime: &Handle,
        fd: RawFd,
        interest: Interest,
        state: State,
    ) -> io::Result<Self> {
        let state = Arc::new(state);
        // The first worker's poller is always open. Another's takes a descriptor to open.
        let worker =
            runtime.scheduler.current_worker().filter(|&at| open(runtime, at)).unwrap_or(0);
        let token = runtime.scheduler.stations[worker].poller.sources.add(fd, interest, &state)?;
        let home = Mutex::new(Home { worker, token });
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
                return self.refuse();
            }
            if report.is_met() {
                return Poll::Ready(Ok(report));
            }
            if let Some(alone) = self.state.wait(condition, place, cx.waker()) {
                // Following two tasks would move the descriptor back and forth.
                if alone {
                    self.follow();
                }
                return Poll::Pending;
            }
        }
    }

    #[cold]
    fn refuse(&self) -> Poll<io::Result<Report>> {
        match self.runtime.scheduler.current_worker() {
            // The task is about to be dropped, and an error would only be noise.
            Some(_) => Poll::Pending,
            None => Poll::Ready(Err(shutdown_error())),
        }
    }

    /// Moves to this worker's poller, which reports at once whatever is ready. On failure it stays.
    fn follow(&self) {
        let Some(worker) = self.runtime.scheduler.current_worker() else { return };
        let sources = &self.runtime.scheduler.stations[worker].poller.sources;
        let mut home = self.home.lock();
        if home.worker != worker
            && open(&self.runtime, worker)
            && let Ok(token) = sources.add(self.fd, self.interest, &self.state)
        {
            self.leave(std::mem::replace(&mut *home, Home { worker, token }));
        }
    }

    fn leave(&self, home: Home) {
        self.runtime.scheduler.stations[home.worker].poller.sources.remove(self.fd, home.token);
    }
}

/// Opens the poller of the worker that this thread holds, and returns whether it could.
fn open(runtime: &Handle, worker: usize) -> bool {
    !runtime.scheduler.is_closed() && runtime.scheduler.stations[worker].poller.open_io().is_ok()
}

impl Drop for Registration {
    fn drop(&mut self) {
        let home = *self.home.get_mut();
        self.leave(home);
    }
}
