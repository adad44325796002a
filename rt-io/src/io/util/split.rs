//! [`split`].

use std::fmt;
use std::io::{IoSlice, Result};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use super::{AsyncRead, AsyncWrite, ReadBuf};

/// Splits a stream into halves that two tasks can use.
///
/// The halves share a lock, which each holds only within a poll. The stream is dropped with the
/// last of them. Sockets have a `split` of their own that needs no lock.
pub fn split<T: AsyncRead + AsyncWrite>(stream: T) -> (ReadHalf<T>, WriteHalf<T>) {
    let vectored = stream.is_write_vectored();
    let shared = Arc::new(Mutex::new(Box::pin(stream)));
    (ReadHalf(SharedStream(shared.clone())), WriteHalf { shared: SharedStream(shared), vectored })
}

/// The reading half of a stream, from [`split`].
pub struct ReadHalf<T>(SharedStream<T>);

/// The writing half of a stream, from [`split`].
pub struct WriteHalf<T> {
    shared: SharedStream<T>,
    vectored: bool,
}

struct SharedStream<T>(Arc<Mutex<Pin<Box<T>>>>);

// SAFETY: nothing reaches the stream through a shared reference to a half.
unsafe impl<T: Sync> Sync for SharedStream<T> {}

impl<T> SharedStream<T> {
    #[inline]
    fn with<R>(&mut self, poll: impl FnOnce(Pin<&mut T>) -> R) -> R {
        poll(self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut())
    }
}

impl<T> ReadHalf<T> {
    /// Whether the two came from one [`split`].
    pub fn is_pair_of(&self, other: &WriteHalf<T>) -> bool {
        Arc::ptr_eq(&self.0.0, &other.shared.0)
    }

    /// Puts the stream together again.
    ///
    /// # Panics
    /// If `wr` is a half of another stream.
    #[track_caller]
    pub fn unsplit(self, wr: WriteHalf<T>) -> T
    where
        T: Unpin,
    {
        assert!(self.is_pair_of(&wr), "`unsplit` needs halves of one stream: check `is_pair_of`");
        drop(wr);
        let stream = Arc::into_inner(self.0.0).expect("the other half is gone").into_inner();
        *Pin::into_inner(stream.unwrap_or_else(PoisonError::into_inner))
    }
}

impl<T> WriteHalf<T> {
    /// Whether the two came from one [`split`].
    pub fn is_pair_of(&self, other: &ReadHalf<T>) -> bool {
        other.is_pair_of(self)
    }
}

impl<T: AsyncRead> AsyncRead for ReadHalf<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        self.0.with(|stream| stream.poll_read(cx, buf))
    }
}

impl<T: AsyncWrite> AsyncWrite for WriteHalf<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<Result<usize>> {
        self.shared.with(|stream| stream.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        self.shared.with(|stream| stream.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.vectored
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.shared.with(|stream| stream.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.shared.with(|stream| stream.poll_shutdown(cx))
    }
}

impl<T: fmt::Debug> fmt::Debug for ReadHalf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadHalf").finish_non_exhaustive()
    }
}

impl<T: fmt::Debug> fmt::Debug for WriteHalf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteHalf").finish_non_exhaustive()
    }
}
