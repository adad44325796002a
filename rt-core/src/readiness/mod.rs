//! Waiting for a descriptor on a runtime's reactor: the one readiness loop.

#![forbid(unsafe_code)]

mod registration;

use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use rt_task::budget::{self, Wait};

use self::registration::Registration;
use crate::handle::Handle;
use crate::reactor::{
    Condition, Direction, Interest, Ready, Report, SEES_HALF_CLOSE, Source, State, WaiterKey,
    never_blocks,
};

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

impl<T: Source> Readiness<T> {
    /// Registers a non-blocking socket with `runtime`, for every kind of event. An operation in a
    /// [`Direction`] is tried without waiting for a first event.
    pub fn new(runtime: &Handle, socket: T) -> io::Result<Self> {
        Self::starting_as(runtime, socket, Ready::EMPTY)
    }

    /// [`new`](Self::new), for a socket that counts as `ready` until an operation blocks.
    pub fn starting_as(runtime: &Handle, socket: T, ready: Ready) -> io::Result<Self> {
        let interest = Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY;
        let registration = Self::watch(runtime, &socket, interest, State::new(true, ready))?;
        Ok(Self { registration, io: socket })
    }

    /// Registers any non-blocking descriptor for the events of `interest`. Nothing is tried before
    /// the first of them: a FIFO that has had no writer yet, for one, would read as ended.
    pub fn with_interest(runtime: &Handle, io: T, interest: Interest) -> io::Result<Self> {
        let state = State::new(false, Ready::EMPTY);
        Ok(Self { registration: Self::watch(runtime, &io, interest, state)?, io })
    }

    /// [`with_interest`](Self::with_interest), but a descriptor that the system refuses to poll
    /// because it never blocks, as a regular file or `/dev/null`, is always ready.
    pub fn polled_if_possible(runtime: &Handle, io: T, interest: Interest) -> io::Result<Self> {
        let registration =
            match Self::watch(runtime, &io, interest, State::new(false, Ready::EMPTY)) {
                Err(error) if never_blocks(&error) => {
                    let state = State::new(false, Ready::READABLE | Ready::WRITABLE);
                    Registration::new(runtime, Some(io.raw_source()), interest, state)
                }
                watched => watched?,
            };
        Ok(Self { registration, io })
    }

    fn watch(
        runtime: &Handle,
        io: &T,
        interest: Interest,
        state: State,
    ) -> io::Result<Registration> {
        let source = io.raw_source();
        Registration::new(runtime, Some(source), interest, state)
            .watch(|poller, state| poller.add(source, interest, state))
    }
}

#[cfg(not(target_family = "wasm"))]
impl<T: mio::event::Source> Readiness<T> {
    /// Lets a source register itself, once, as a named pipe on Windows must. It has to go on reporting
    /// events by itself, and to stop when it is dropped. Nothing is tried before the first event, and its
    /// [`current_state`](Self::current_state) is always empty.
    pub fn from_source(runtime: &Handle, mut io: T, interest: Interest) -> io::Result<Self> {
        let register = |registry: &_, token| io.register(registry, token, interest.to_mio());
        let registration =
            Registration::new(runtime, None, interest, State::new(false, Ready::EMPTY))
                .watch(|poller, state| poller.add_with(state, register))?;
        Ok(Self { registration, io })
    }
}

impl<T> Readiness<T> {
    /// The descriptor's owner.
    #[inline]
    pub fn get_ref(&self) -> &T {
        &self.io
    }

    /// The descriptor's owner, which must keep that descriptor.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.io
    }

    /// Deregisters the descriptor.
    pub fn into_inner(self) -> T {
        self.io
    }

    /// Deregisters the descriptor, and lends its owner so that it can be closed. Every wait and
    /// operation then fails with `BrokenPipe`.
    pub fn close(&mut self) -> &mut T {
        self.registration.close();
        &mut self.io
    }

    /// The runtime that watches the descriptor.
    pub fn runtime(&self) -> &Handle {
        &self.registration.runtime
    }

    /// Waits until the descriptor is reported ready for some of `interest`. Cancel-safe.
    pub async fn ready(&self, interest: Interest) -> io::Result<Report> {
        let mut waiter = Waiter::new(&self.registration.state);
        poll_fn(|cx| self.poll_report(cx, interest.into(), waiter.key())).await
    }

    /// [`ready`](Self::ready), for a hand-written `poll`.
    #[inline]
    pub fn poll_ready(&self, cx: &mut Context<'_>, interest: Interest) -> Poll<io::Result<Report>> {
        let condition = Condition::from(interest);
        self.poll_report(cx, condition, &mut condition.shared_key())
    }

    /// What has been reported of `interest`, and not yet cleared.
    #[inline]
    pub fn reported(&self, interest: Interest) -> Ready {
        self.registration.state.report(interest.into()).ready()
    }

    /// What the kernel says now. It costs a system call.
    pub fn current_state(&self) -> Ready {
        self.registration.current_state()
    }

    /// Forgets those states of `report` that are in `stale`, and takes them out of it. Whatever the
    /// poller has reported since stays. So does a hang-up, if and only if it still holds: the caller
    /// may not have read up to it, and it would not be reported again.
    #[inline]
    pub fn clear(&self, report: &mut Report, stale: Ready) {
        let mut hang_ups = report.ready() & Ready::HANG_UPS;
        if !hang_ups.is_empty() {
            let now = self.current_state();
            let may_have_ended = !SEES_HALF_CLOSE && now.is_readable();
            hang_ups = hang_ups & if may_have_ended { now | Ready::READ_CLOSED } else { now };
        }
        self.registration.clear(*report, (Ready::ALL - stale - Ready::HANG_UPS) | hang_ups);
        *report = report.without(stale);
    }

    /// Forgets all of `report`, and empties it, since the operation that it led to has blocked.
    #[inline]
    pub fn disprove(&self, report: &mut Report) {
        if report.asked().is_readable() && report.asked().is_writable() {
            // The operation went one way, and says nothing of a hang-up in the other.
            return self.clear(report, Ready::ALL);
        }
        self.registration.disprove(*report);
        *report = report.without(Ready::ALL);
    }

    /// Calls `operation` whenever it may succeed, until it gives something other than `WouldBlock`.
    /// Cancel-safe: the call that succeeds completes the future.
    pub async fn async_io<R>(
        &self,
        condition: impl Into<Condition>,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let (condition, mut waiter) = (condition.into(), Waiter::new(&self.registration.state));
        poll_fn(move |cx| self.drive(cx, condition, waiter.key(), |io, _| operation(io))).await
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
        self.drive(cx, condition, &mut condition.shared_key(), |io, _| operation(io))
    }

    /// [`poll_io`](Self::poll_io) for a `read` that returns whether it stopped short for lack of
    /// data. The next read then waits for an event, which saves the call that would have blocked.
    #[inline]
    pub fn poll_read(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(&T) -> io::Result<bool>,
    ) -> Poll<io::Result<()>> {
        self.drive(cx, Direction::Read.into(), &mut { WaiterKey::READER }, |io, report| {
            if read(io)? && !report.reads_stop_early() {
                self.registration.clear(report, Ready::EMPTY);
            }
            Ok(())
        })
    }

    /// Makes [`poll_read`](Self::poll_read) go on until a read blocks, as it must where each read
    /// takes one message.
    pub fn distrust_short_reads(&self) {
        self.registration.state.distrust_short_reads();
    }

    /// Whether [`poll_read`](Self::poll_read) would take a short read as the last for now.
    #[inline]
    pub fn trusts_short_reads(&self) -> bool {
        !self.registration.state.report(Direction::Read.into()).reads_stop_early()
    }

    /// Calls `operation` once if it may succeed, and otherwise gives `WouldBlock`. It costs no budget.
    #[inline]
    pub fn try_io<R>(
        &self,
        condition: impl Into<Condition>,
        operation: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let condition = condition.into();
        let report = self.registration.state.report(condition);
        if report.is_shut_down() {
            return Err(self.registration.refusal());
        }
        if !report.is_met() && !self.registration.is_met_unreported(condition) {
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
        key: &mut WaiterKey,
    ) -> Poll<io::Result<Report>> {
        self.drive(cx, condition, key, |_, report| Ok(report))
    }

    #[inline]
    fn drive<R>(
        &self,
        cx: &mut Context<'_>,
        condition: Condition,
        key: &mut WaiterKey,
        mut operation: impl FnMut(&T, Report) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        budget::poll_op(cx, Wait::Io, |cx| {
            loop {
                let report = ready!(self.registration.poll(cx, condition, key))?;
                let result = operation(&self.io, report);
                if !self.blocked(report, &result) {
                    if report.asked().is_readable() {
                        budget::note_read();
                    }
                    return Poll::Ready(result);
                }
            }
        })
    }

    /// Whether `result` is `WouldBlock`, in which case `report` is forgotten.
    #[inline]
    fn blocked<R>(&self, report: Report, result: &io::Result<R>) -> bool {
        let blocked = matches!(result, Err(error) if error.kind() == io::ErrorKind::WouldBlock);
        if blocked {
            self.registration.disprove(report);
        }
        blocked
    }
}

/// A future's own entry among the waiters, which it removes when it is dropped.
struct Waiter<'a> {
    state: &'a State,
    key: WaiterKey,
}

impl<'a> Waiter<'a> {
    #[inline]
    fn new(state: &'a State) -> Self {
        Self { state, key: WaiterKey::NONE }
    }

    #[inline]
    fn key(&mut self) -> &mut WaiterKey {
        &mut self.key
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.key != WaiterKey::NONE {
            self.state.cancel(self.key);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Readiness<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Readiness").field(&self.io).finish()
    }
}
