//! A descriptor of the caller's own, registered with a runtime.

use std::error::Error;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use rt_core::driver::{Interest, Readiness};

use super::{AsyncFdReadyGuard, AsyncFdReadyMutGuard};
use crate::runtime::with_runtime;

/// Lets tasks wait for a non-blocking descriptor: an eventfd, a terminal, a C library's socket.
///
/// The system reports changes, not states. So once the descriptor has been reported ready it counts
/// as ready until an operation gives `WouldBlock`, and must not be cleared before that, or no further
/// report may come. [`async_io`](Self::async_io) and the guards' `try_io` keep this rule for you.
///
/// Any number of tasks may wait in the `async` methods. The `poll` methods wake only the latest
/// caller in each direction.
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// use rt_io::io::{Interest, unix::AsyncFd};
///
/// rt_core::Runtime::new()?.block_on(async {
///     let (ours, mut theirs) = UnixStream::pair()?;
///     ours.set_nonblocking(true)?;
///     // SAFETY: a `UnixStream` owns its one descriptor, and this one is never replaced.
///     let ours = unsafe { AsyncFd::register(ours) }?;
///     theirs.write_all(b"!")?;
///     let count = ours.async_io(Interest::READABLE, |mut io| io.read(&mut [0; 8])).await?;
///     assert_eq!(count, 1);
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
pub struct AsyncFd<T: AsRawFd> {
    /// First, so that the descriptor is deregistered before it is closed.
    pub(super) readiness: Readiness<RawFd>,
    inner: T,
}

const BOTH_WAYS: Interest = Interest::READABLE.add(Interest::WRITABLE);

impl<T: AsRawFd> AsyncFd<T> {
    /// Registers `inner` with the current runtime, for reading and writing.
    ///
    /// # Safety
    /// For as long as the `AsyncFd` has it, `inner` must give the same descriptor, and that must stay
    /// open on the same file.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub unsafe fn register(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::open(inner, BOTH_WAYS)
    }

    /// [`register`](Self::register), for the events of `interest` only.
    ///
    /// # Safety
    /// As for `register`.
    #[track_caller]
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::open(inner, interest)
    }

    /// [`register`](Self::register), dropping `inner` if it fails.
    #[deprecated = "it cannot check that the descriptor stays open: use `AsyncFd::register`"]
    #[track_caller]
    pub fn new(inner: T) -> io::Result<Self> {
        Ok(Self::open(inner, BOTH_WAYS)?)
    }

    /// [`register_with_interest`](Self::register_with_interest), dropping `inner` if it fails.
    #[deprecated = "it cannot check that the descriptor stays open: use `register_with_interest`"]
    #[track_caller]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<Self> {
        Ok(Self::open(inner, interest)?)
    }

    /// As [`register`](Self::register).
    #[deprecated = "it cannot check that the descriptor stays open: use `AsyncFd::register`"]
    #[track_caller]
    pub fn try_new(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::open(inner, BOTH_WAYS)
    }

    /// As [`register_with_interest`](Self::register_with_interest).
    #[deprecated = "it cannot check that the descriptor stays open: use `register_with_interest`"]
    #[track_caller]
    pub fn try_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::open(inner, interest)
    }

    #[track_caller]
    fn open(inner: T, interest: Interest) -> Result<Self, AsyncFdRegisterError<T>> {
        let fd = inner.as_raw_fd();
        match with_runtime(|runtime| Readiness::with_interest(runtime, fd, interest)) {
            Ok(readiness) => Ok(Self { readiness, inner }),
            Err(cause) => Err(AsyncFdRegisterError { inner, cause }),
        }
    }

    /// The descriptor's owner.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The descriptor's owner, whose descriptor must not be changed.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Takes the descriptor out of its runtime.
    pub fn into_inner(self) -> T {
        self.inner
    }

    /// Waits until the descriptor is reported ready for any of `interest`. Cancel-safe.
    pub async fn ready(&self, interest: Interest) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        Ok(AsyncFdReadyGuard { report: self.readiness.ready(interest).await?, fd: self })
    }

    /// [`ready`](Self::ready), with a guard that can change the owner. Cancel-safe.
    pub async fn ready_mut(
        &mut self,
        interest: Interest,
    ) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        Ok(AsyncFdReadyMutGuard { report: self.readiness.ready(interest).await?, fd: self })
    }

    /// [`ready`](Self::ready) for reading. Cancel-safe.
    pub async fn readable(&self) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        self.ready(Interest::READABLE).await
    }

    /// [`ready_mut`](Self::ready_mut) for reading. Cancel-safe.
    pub async fn readable_mut(&mut self) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        self.ready_mut(Interest::READABLE).await
    }

    /// [`ready`](Self::ready) for writing. Cancel-safe.
    pub async fn writable(&self) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        self.ready(Interest::WRITABLE).await
    }

    /// [`ready_mut`](Self::ready_mut) for writing. Cancel-safe.
    pub async fn writable_mut(&mut self) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        self.ready_mut(Interest::WRITABLE).await
    }

    /// [`readable`](Self::readable), for a hand-written `poll`.
    pub fn poll_read_ready<'a>(
        &'a self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyGuard<'a, T>>> {
        let poll = self.readiness.poll_ready(cx, Interest::READABLE);
        poll.map_ok(|report| AsyncFdReadyGuard { fd: self, report })
    }

    /// [`readable_mut`](Self::readable_mut), for a hand-written `poll`.
    pub fn poll_read_ready_mut<'a>(
        &'a mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyMutGuard<'a, T>>> {
        let poll = self.readiness.poll_ready(cx, Interest::READABLE);
        poll.map_ok(|report| AsyncFdReadyMutGuard { fd: self, report })
    }

    /// [`writable`](Self::writable), for a hand-written `poll`.
    pub fn poll_write_ready<'a>(
        &'a self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyGuard<'a, T>>> {
        let poll = self.readiness.poll_ready(cx, Interest::WRITABLE);
        poll.map_ok(|report| AsyncFdReadyGuard { fd: self, report })
    }

    /// [`writable_mut`](Self::writable_mut), for a hand-written `poll`.
    pub fn poll_write_ready_mut<'a>(
        &'a mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyMutGuard<'a, T>>> {
        let poll = self.readiness.poll_ready(cx, Interest::WRITABLE);
        poll.map_ok(|report| AsyncFdReadyMutGuard { fd: self, report })
    }

    /// Calls `f` if the descriptor has been reported ready for `interest`, and otherwise gives
    /// `WouldBlock`.
    ///
    /// `f` should make one kind of system call on the descriptor, and give `WouldBlock` only if that
    /// did. The descriptor then counts as not ready until its next event.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        f: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.readiness.try_io(interest, |_| f(&self.inner))
    }

    /// [`try_io`](Self::try_io), for an `f` that changes the owner.
    pub fn try_io_mut<R>(
        &mut self,
        interest: Interest,
        f: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.readiness.try_io(interest, |_| f(&mut self.inner))
    }

    /// Repeats [`try_io`](Self::try_io), waiting in between, until it gives something other than
    /// `WouldBlock`. Cancel-safe: the call that succeeds completes the future.
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.readiness.async_io(interest, |_| f(&self.inner)).await
    }

    /// [`async_io`](Self::async_io), for an `f` that changes the owner. Cancel-safe.
    pub async fn async_io_mut<R>(
        &mut self,
        interest: Interest,
        mut f: impl FnMut(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.readiness.async_io(interest, |_| f(&mut self.inner)).await
    }
}

impl<T: AsRawFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        *self.readiness.get_ref()
    }
}

impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: whoever registered the descriptor promised that it stays open while we have it.
        unsafe { BorrowedFd::borrow_raw(self.as_raw_fd()) }
    }
}

impl<T: AsRawFd + fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFd").field("inner", &self.inner).finish()
    }
}

/// The system refused to watch a descriptor, as it does a regular file. This gives it back.
pub struct AsyncFdRegisterError<T> {
    inner: T,
    cause: io::Error,
}

impl<T> AsyncFdRegisterError<T> {
    /// What was to be registered, and why it was not.
    pub fn into_parts(self) -> (T, io::Error) {
        (self.inner, self.cause)
    }
}

impl<T> From<AsyncFdRegisterError<T>> for io::Error {
    fn from(error: AsyncFdRegisterError<T>) -> Self {
        error.cause
    }
}

impl<T> fmt::Debug for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.cause, f)
    }
}

impl<T> fmt::Display for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl<T> Error for AsyncFdRegisterError<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}
