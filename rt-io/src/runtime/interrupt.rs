//! Interrupting a blocking job's wait for input, from its `File` or at a shutdown.

use std::io::{ErrorKind, Result};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use super::shutdown::ShutdownWatch;
use super::with_runtime;
use crate::mutex::lock;

#[derive(Default)]
pub(crate) struct Interrupt(Mutex<InterruptState>);

#[derive(Default)]
struct InterruptState {
    raised: bool,
    /// What ends the wait in progress.
    end: Option<Waker>,
}

impl Interrupt {
    /// Ends the wait in progress, and every later one until [`reset`](Self::reset).
    pub(crate) fn raise(&self) {
        let mut state = lock(&self.0);
        state.raised = true;
        let end = state.end.take();
        drop(state);
        end.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn reset(&self) {
        lock(&self.0).raised = false;
    }

    /// Calls `wait`, which waking `end` must cut short. That happens if this is raised, or if the
    /// current runtime begins to shut down.
    pub(crate) fn during<R>(&self, end: Waker, wait: impl FnOnce() -> Result<R>) -> Result<R> {
        let watch = with_runtime(ShutdownWatch::open)?;
        let mut cx = Context::from_waker(&end);
        if let Some(Poll::Ready(error)) = watch.as_ref().map(|watch| watch.poll(&mut cx)) {
            return Err(error);
        }
        let mut state = lock(&self.0);
        if state.raised {
            return Err(ErrorKind::Interrupted.into());
        }
        state.end = Some(end);
        drop(state);
        let result = wait();
        let _dropped_after_unlocking = lock(&self.0).end.take();
        result
    }
}
