//! Waiting for a descriptor on a runtime's reactor: the one readiness loop.

#![forbid(unsafe_code)]

mod registration;

use std::future::poll_fn;
use std::os::fd::AsRawFd;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use rt_task::budget::{self, Wait};

use self::registration::Registration;
use crate::handle::Handle;
use crate::reactor::{Condition, Direction, Interest, Place, Ready, Report, State, shutdown_error};

/// A non-blocking descriptor that tasks can wait for.
///
/// Any number of tasks may wait in the `async` methods. The `poll` methods keep one waker for
/// reading and one for writing, each the latest caller's. Whatever waits costs one unit of budget
/// when it completes, and everything is an error once the runtime has shut down.
pub struct Readiness<T> {
    /// First, so that the descriptor is deregistered before it is closed.
    registration: Registration,
    io: T,
}

impl<T: AsRawFd> Readiness<T> {
    /// Registers a non-blocking socket with `runtime`, for every kind of event. An operation in a
    /// [`Direction`] is tried without waiting for a first event.
    pub fn new(runtime: &Handle, socket: T) -> io::Result<Self> {
        let interest = Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY;
        Self::register(runtime, socket, interest, State::new(true))
    }

    /// Registers any non-blocking descriptor for the events of `interest`. Nothing is tried before
    /// the first of them: a FIFO that has had no writer yet, for one, would read as ended.
    pub fn with_interest(runtime: &Handle, io: T, interest: Interest) -> io::Result<Self> {
        Self::register(runtime, io, interest, State::new(false))
    }

    fn register(runtime: &Handle, io: T, interest: Interest, state: State) -> io::Result<Self> {
        Ok(Self { registration: Registration::new(runtime, io.as_raw_fd(), interest, state)?, io })
    }
}

impl<T> Readiness<T> {
    /// The descriptor's owner.
    #[inline]
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// Deregisters the descriptor.
    pub fn into_inner(self) -> T {
        self.io
    }

    /// The runtime that watches the descriptor.
    pub fn runtime(&self) -> &Handle {
        &self.registration.runtime
    }

    /// Waits until the descriptor is reported ready for some of `interest`. Cancel-safe.
    pub async fn ready(&self, interest: Interest) -> io::Result<Report> {
        let mut waiter = Waiter::new(&self.registration.state);
        poll_fn(|cx| self.poll_report(cx, interest.into(), waiter.place())).await
    }

    /// [`ready`](Self::ready), for a hand-written `poll`.
    #[inline]
    pub fn poll_ready(&self, cx: &mut Context<'_>, interest: Interest) -> Poll<io::Result<Report>> {
        let condition = Condition::from(interest);
        self.poll_report(cx, condition, &mut condition.shared_place())
    }

    /// Forgets those states of `report` that are in `stale`, and takes them out of it. Hang-ups
    /// stay, and so does whatever the poller has reported since.
    #[inline]
    pub fn clear(&self, report: &mut Report, stale: Ready) {
        *report = self.registration.clear(*report, Ready::ALL - stale);
    }

    /// Calls `operation` whenever it may succeed, until it gives something other than `WouldBlock`.
    /// Cancel-safe: the call that succeeds completes the future.
    pub async fn async_io<R>(
        &self,
        condition: impl Into<Condition>,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let (condition, mut waiter) = (condition.into(), Waiter::new(&self.registration.state));
        poll_fn(move |cx| self.drive(cx, condition, waiter.place(), |io, _| operation(io))).await
    }

    /// [`async_io`](Self::async_io), for a hand-written `poll`.
    #[inline]
    pub fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        condition: impl Into<Condition>,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let condition = condition.into();
        self.drive(cx, condition, &mut condition.shared_place(), |io, _| operation(io))
    }

    /// [`poll_io`](Self::poll_io) for a `read` that returns whether it stopped short for lack of
    /// data. The next read then waits for an event, which saves the call that would have blocked.
    #[inline]
    pub fn poll_read(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(&T) -> io::Result<bool>,
    ) -> Poll<io::Result<()>> {
        self.drive(cx, Direction::Read.into(), &mut { Place::READER }, |io, report| {
            if read(io)? && !report.reads_stop_early() {
                self.registration.clear(report, Ready::EMPTY);
            }
            Ok(())
        })
    }

    /// Calls `operation` once if it may succeed, and otherwise gives `WouldBlock`. It costs no budget.
    #[inline]
    pub fn try_io<R>(
        &self,
        condition: impl Into<Condition>,
        operation: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let report = self.registration.state.report(condition.into());
        if report.is_shut_down() {
            return Err(shutdown_error());
        }
        if !report.is_met() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let result = operation(&self.io);
        self.blocked(report, &result);
        result
    }

    #[inline]
    fn poll_report(
        &self,
        cx: &mut Context<'_>,
        condition: Condition,
        place: &mut Place,
    ) -> Poll<io::Result<Report>> {
        self.drive(cx, condition, place, |_, report| Ok(report))
    }

    #[inline]
    fn drive<R>(
        &self,
        cx: &mut Context<'_>,
        condition: Condition,
        place: &mut Place,
        mut operation: impl FnMut(&T, Report) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        budget::poll_op(cx, Wait::Io, |cx| {
            loop {
                let report = ready!(self.registration.poll(cx, condition, place))?;
                let result = operation(&self.io, report);
                if !self.blocked(report, &result) {
                    return Poll::Ready(result);
                }
                if report.is_lasting() {
                    // It blocks in spite of a hang-up. Trying again at once would keep the thread.
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        })
    }

    /// Whether `result` is `WouldBlock`, in which case `report` is forgotten.
    #[inline]
    fn blocked<R>(&self, report: Report, result: &io::Result<R>) -> bool {
        let blocked = matches!(result, Err(error) if error.kind() == io::ErrorKind::WouldBlock);
        if blocked {
            self.registration.clear(report, Ready::EMPTY);
        }
        blocked
    }
}

/// A future's own place in line, which it leaves when it is dropped.
struct Waiter<'a> {
    state: &'a State,
    place: Place,
}

impl<'a> Waiter<'a> {
    #[inline]
    fn new(state: &'a State) -> Self {
        Self { state, place: Place::NONE }
    }

    #[inline]
    fn place(&mut self) -> &mut Place {
        &mut self.place
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.place != Place::NONE {
            self.state.cancel(self.place);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Readiness<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Readiness").field(&self.io).finish()
    }
}
