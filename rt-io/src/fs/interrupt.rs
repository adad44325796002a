//! A wait for input, on a pool's thread, that the file or a shutdown can end.

#![forbid(unsafe_code)]

use std::io::{ErrorKind, PipeReader, PipeWriter, Result, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use rt_core::driver::{Interest, Readiness};
use rt_core::is_rt_shutdown_err;

use crate::context::with_runtime;
use crate::mutex::lock;
use crate::offload::descriptor::{POLLIN, poll, wait};

#[derive(Default)]
pub(super) struct Interrupt(Mutex<State>);

#[derive(Default)]
struct State {
    raised: bool,
    /// That of the wait in progress.
    pipe: Option<Arc<WakePipe>>,
}

impl Interrupt {
    /// Ends the wait in progress, and every later one until [`reset`](Self::reset).
    pub(super) fn raise(&self) {
        let mut state = lock(&self.0);
        state.raised = true;
        state.pipe.take().into_iter().for_each(Wake::wake);
    }

    pub(super) fn reset(&self) {
        lock(&self.0).raised = false;
    }

    /// Waits until `fd` can be read. It gives `Interrupted` if this is raised first, or if the
    /// current runtime begins to shut down.
    pub(super) fn wait_for_input(&self, fd: BorrowedFd<'_>) -> Result<()> {
        let (pipe, _registration) = match WakePipe::woken_by_shutdown() {
            Ok(watch) => watch,
            Err(error) if is_rt_shutdown_err(&error) => return Err(error),
            // With no descriptor to spare, a read that cannot be interrupted is better than none.
            Err(_) => return wait(fd, POLLIN),
        };
        let mut state = lock(&self.0);
        if state.raised {
            return Err(ErrorKind::Interrupted.into());
        }
        state.pipe = Some(pipe.clone());
        drop(state);
        let ready = poll([fd, pipe.reader.as_fd()], POLLIN, true);
        lock(&self.0).pipe = None;
        match ready? {
            [_, true] => Err(ErrorKind::Interrupted.into()),
            _ => Ok(()),
        }
    }
}

/// A waker that makes a descriptor readable.
struct WakePipe {
    reader: PipeReader,
    writer: PipeWriter,
}

impl WakePipe {
    /// A shutdown wakes whoever waits for a descriptor, even if no thread drives the runtime. So
    /// the pipe waits for itself, for as long as the registration is kept.
    fn woken_by_shutdown() -> Result<(Arc<Self>, Readiness<Arc<Self>>)> {
        let (reader, writer) = std::io::pipe()?;
        let pipe = Arc::new(Self { reader, writer });
        let registration = with_runtime(|runtime| {
            Readiness::with_interest(runtime, pipe.clone(), Interest::READABLE)
        })?;
        let waker = Waker::from(pipe.clone());
        let _ = registration.poll_ready(&mut Context::from_waker(&waker), Interest::READABLE)?;
        Ok((pipe, registration))
    }
}

impl AsRawFd for WakePipe {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.reader.as_raw_fd()
    }
}

impl Wake for WakePipe {
    fn wake(self: Arc<Self>) {
        // It is woken twice at most and its reader is open, so this neither blocks nor fails.
        let _ = (&self.writer).write_all(&[0]);
    }
}
