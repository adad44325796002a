//! Pipes in memory.

#![forbid(unsafe_code)]

use std::fmt;
use std::io::{Error, ErrorKind, IoSlice, Result};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use rt_task::budget::{self, Wait};
use rt_task::spin::SpinLock;

use super::{AsyncRead, AsyncWrite, ReadBuf, ReadHalf, WriteHalf, split};

/// Two connected streams, like a pair of sockets in memory. Each direction holds up to
/// `max_buf_size` bytes, and allocates only for what it has held.
///
/// # Panics
/// If `max_buf_size` is zero.
#[track_caller]
pub fn duplex(max_buf_size: usize) -> (DuplexStream, DuplexStream) {
    let pipes =
        Arc::new([PipeBuffer::new(max_buf_size), PipeBuffer::new(max_buf_size)].map(SpinLock::new));
    (DuplexStream { pipes: pipes.clone(), side: false }, DuplexStream { pipes, side: true })
}

/// The halves of a [`SimplexStream`]. Only `shutdown` on the writer ends the reader.
///
/// # Panics
/// If `max_buf_size` is zero.
#[deprecated = "dropping one half leaves the other waiting for ever: use `duplex`"]
#[track_caller]
pub fn simplex(max_buf_size: usize) -> (ReadHalf<SimplexStream>, WriteHalf<SimplexStream>) {
    split(SimplexStream::new_unsplit(max_buf_size))
}

/// One end of a [`duplex`].
///
/// Once it is shut down or dropped, the other end reads what is left and then ends. Once it is
/// dropped, the other end's writes fail with [`BrokenPipe`](ErrorKind::BrokenPipe).
pub struct DuplexStream {
    pipes: Arc<[SpinLock<PipeBuffer>; 2]>,
    side: bool,
}

// No code of the caller's runs under the locks.
impl UnwindSafe for DuplexStream {}
impl RefUnwindSafe for DuplexStream {}

/// A pipe in memory, from which one reads what one has written.
pub struct SimplexStream(PipeBuffer);

impl SimplexStream {
    /// A pipe that holds up to `max_buf_size` bytes.
    ///
    /// # Panics
    /// If `max_buf_size` is zero.
    #[track_caller]
    pub fn new_unsplit(max_buf_size: usize) -> Self {
        Self(PipeBuffer::new(max_buf_size))
    }

    #[inline]
    fn with<T>(&mut self, _: DuplexEnd, operation: impl FnOnce(&mut PipeBuffer) -> T) -> T {
        operation(&mut self.0)
    }
}

impl DuplexStream {
    /// Lends the pipe of which this stream has that `end`.
    #[inline]
    fn with<T>(&self, end: DuplexEnd, operation: impl FnOnce(&mut PipeBuffer) -> T) -> T {
        let pipe = &self.pipes[usize::from(self.side) ^ end as usize];
        operation(&mut pipe.lock())
    }
}

impl Drop for DuplexStream {
    fn drop(&mut self) {
        for end in [DuplexEnd::Reader, DuplexEnd::Writer] {
            let mut waiting = self.with(end, PipeBuffer::close);
            wake(waiting[end.other()].take());
        }
    }
}

/// The waker is the other end's, so its panic must not undo or cut short what this end has done.
#[inline]
fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        budget::waking_as(Wait::Io, || rt_task::wake_contained(waker));
    }
}

#[derive(Clone, Copy)]
enum DuplexEnd {
    Reader,
    Writer,
}

impl DuplexEnd {
    #[inline]
    fn other(self) -> usize {
        self as usize ^ 1
    }
}

/// It only moves wakers: they are cloned, woken and dropped by the caller, outside any lock.
struct PipeBuffer {
    bytes: Vec<u8>,
    /// So much of `bytes` has been read.
    start: usize,
    capacity: usize,
    closed: bool,
    /// By [`DuplexEnd`].
    waiting: [Option<Waker>; 2],
}

impl PipeBuffer {
    #[track_caller]
    fn new(capacity: usize) -> Self {
        assert!(capacity > 0, "`max_buf_size` must be greater than 0");
        Self { bytes: Vec::new(), start: 0, capacity, closed: false, waiting: [None, None] }
    }

    #[inline]
    fn read(&mut self, buf: &mut ReadBuf<'_>) -> Poll<Result<()>> {
        if self.bytes.is_empty() && !self.closed && buf.remaining() > 0 {
            return Poll::Pending;
        }
        let unread = &self.bytes[self.start..];
        let count = unread.len().min(buf.remaining());
        buf.put_slice(&unread[..count]);
        self.start += count;
        if self.start == self.bytes.len() {
            self.start = 0;
            self.bytes.clear();
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn write(&mut self, bufs: &[IoSlice<'_>]) -> Poll<Result<usize>> {
        if self.closed {
            return Poll::Ready(Err(Error::from(ErrorKind::BrokenPipe)));
        }
        let unread = self.bytes.len() - self.start;
        // This moves no more bytes than have been read since the last move, so it is amortized O(1).
        if self.start > unread {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        let mut count = 0;
        for buf in bufs {
            let taken = buf.len().min(self.capacity - unread - count);
            self.bytes.extend_from_slice(&buf[..taken]);
            count += taken;
        }
        if count == 0 && bufs.iter().any(|buf| !buf.is_empty()) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(count))
    }

    /// Has `waker` wait at `end`, which takes a clone of it unless it is there already. Returns false
    /// for want of that. What `clone` holds afterwards is for the caller to drop.
    #[inline]
    fn wait(&mut self, end: DuplexEnd, waker: &Waker, clone: &mut Option<Waker>) -> bool {
        let place = &mut self.waiting[end as usize];
        if clone.is_none() {
            return place.as_ref().is_some_and(|known| known.will_wake(waker));
        }
        std::mem::swap(place, clone);
        true
    }

    fn close(&mut self) -> [Option<Waker>; 2] {
        self.closed = true;
        std::mem::take(&mut self.waiting)
    }
}

macro_rules! pipe_streams {
    ($($stream:ident),*) => {$(
        impl $stream {
            /// Tries `operation`, and then waits at `end` or wakes the other one.
            #[inline]
            fn poll<T>(
                &mut self,
                cx: &mut Context<'_>,
                end: DuplexEnd,
                mut operation: impl FnMut(&mut PipeBuffer) -> Poll<T>,
            ) -> Poll<T> {
                budget::poll_op(cx, Wait::Io, |cx| {
                    let mut clone = None;
                    loop {
                        let outcome = self.with(end, |pipe| match operation(pipe) {
                            Poll::Pending => {
                                pipe.wait(end, cx.waker(), &mut clone).then_some((Poll::Pending, None))
                            }
                            ready => Some((ready, pipe.waiting[end.other()].take())),
                        });
                        if let Some((poll, theirs)) = outcome {
                            wake(theirs);
                            return poll;
                        }
                        clone = Some(cx.waker().clone());
                    }
                })
            }
        }

        impl AsyncRead for $stream {
            #[inline]
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<Result<()>> {
                self.poll(cx, DuplexEnd::Reader, |pipe| pipe.read(buf))
            }
        }

        impl AsyncWrite for $stream {
            #[inline]
            fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                self.poll(cx, DuplexEnd::Writer, |pipe| pipe.write(&[IoSlice::new(buf)]))
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<Result<usize>> {
                self.poll(cx, DuplexEnd::Writer, |pipe| pipe.write(bufs))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                self.get_mut().with(DuplexEnd::Writer, PipeBuffer::close).into_iter().for_each(wake);
                Poll::Ready(Ok(()))
            }
        }

        impl fmt::Debug for $stream {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($stream)).finish_non_exhaustive()
            }
        }
    )*};
}

pipe_streams!(DuplexStream, SimplexStream);
