//! Waiting for a descriptor on a worker's poller.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use mio::Token;
use rt_task::budget::{self, Wait};
use rt_task::loom::Mutex;

use super::source::{Direction, Source, shutdown_error};
use crate::Handle;

/// A non-blocking descriptor that tasks can wait for.
///
/// It is watched by one worker's poller, and follows its task to another worker of the same runtime.
/// One task at a time may wait in each direction.
pub struct Readiness<T: AsFd> {
    /// First, so that the descriptor is deregistered before it is closed.
    registration: Registration,
    io: T,
}

struct Registration {
    runtime: Handle,
    fd: RawFd,
    source: Arc<Mutex<Source>>,
    /// The worker whose poller has the descriptor, and its token there.
    home: Mutex<(usize, Token)>,
}

impl<T: AsFd> Readiness<T> {
    /// Registers `io`, which must be non-blocking, with `runtime`.
    pub fn new(runtime: &Handle, io: T) -> io::Result<Self> {
        let (fd, source) = (io.as_fd().as_raw_fd(), Arc::default());
        let worker = runtime.scheduler.current_worker().unwrap_or(0);
        let home = Mutex::new((worker, register(runtime, worker, fd, &source)?));
        Ok(Self { registration: Registration { runtime: runtime.clone(), fd, source, home }, io })
    }

    /// The descriptor's owner.
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// Deregisters the descriptor.
    pub fn into_inner(self) -> T {
        self.io
    }

    /// Calls `operation` whenever it may succeed, until it gives something other than `WouldBlock`.
    /// That costs one unit of budget. After the runtime has shut down, it is an error.
    pub fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        budget::poll_op(cx, Wait::Io, |cx| {
            let mut failed_at = None;
            loop {
                failed_at = Some(ready!(self.registration.poll_event(cx, direction, failed_at))?);
                match operation(&self.io) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    result => return Poll::Ready(result),
                }
            }
        })
    }
}

fn register(
    runtime: &Handle,
    worker: usize,
    fd: RawFd,
    source: &Arc<Mutex<Source>>,
) -> io::Result<Token> {
    let poller = &runtime.scheduler.stations[worker].poller;
    if !runtime.scheduler.is_closed() {
        poller.open_io()?;
    }
    poller.sources.add(fd, source)
}

impl Registration {
    /// Waits for an event later than `failed_at`, and returns the count of events.
    fn poll_event(
        &self,
        cx: &Context<'_>,
        direction: Direction,
        failed_at: Option<u64>,
    ) -> Poll<io::Result<u64>> {
        let worker = self.runtime.scheduler.current_worker();
        let mut waker = Some(cx.waker().clone());
        let mut source = self.source.lock();
        if source.closed {
            // A task on a worker is about to be dropped, and an error would only be noise.
            return if worker.is_some() {
                Poll::Pending
            } else {
                Poll::Ready(Err(shutdown_error()))
            };
        }
        let half = &mut source.halves[direction as usize];
        half.blocked_at = failed_at.or(half.blocked_at);
        if half.blocked_at != Some(half.events) {
            return Poll::Ready(Ok(half.events));
        }
        std::mem::swap(&mut half.waker, &mut waker);
        // With a task waiting each way, following both would move the descriptor back and forth.
        let alone = source.halves.iter().any(|half| half.waker.is_none());
        drop(source);
        if let Some(worker) = worker.filter(|_| alone) {
            self.follow(worker);
        }
        Poll::Pending
    }

    /// Moves to `worker`'s poller, which reports at once whatever is ready. On failure it stays.
    fn follow(&self, worker: usize) {
        let mut home = self.home.lock();
        if home.0 != worker
            && let Ok(token) = register(&self.runtime, worker, self.fd, &self.source)
        {
            self.leave(std::mem::replace(&mut *home, (worker, token)));
        }
    }

    fn leave(&self, (worker, token): (usize, Token)) {
        self.runtime.scheduler.stations[worker].poller.sources.remove(self.fd, token);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.leave(*self.home.lock());
    }
}

impl<T: AsFd + fmt::Debug> fmt::Debug for Readiness<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Readiness").field(&self.io).finish()
    }
}
