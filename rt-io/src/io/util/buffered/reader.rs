//! [`BufReader`].

use std::fmt;
use std::io::{Result, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::DEFAULT_CAPACITY;
use crate::io::delegate::delegate;
use crate::io::util::uninit::Filling;
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pin_project! {
    /// Reads ahead into a buffer, so that small reads cost no system call, and adds lines and
    /// delimiters. Writes pass straight through.
    ///
    /// What is in the buffer is lost when this is dropped or unwrapped.
    pub struct BufReader<R> {
        #[pin]
        inner: R,
        buffer: Filling<Vec<u8>>,
        consumed: usize,
        // A buffer that a read has filled is replaced by one of this size.
        max_capacity: usize,
        seeking: Option<PendingSeek>,
    }
}

/// A seek that has started, with no read since.
struct PendingSeek {
    /// What `consumed` goes back to if the seek fails.
    consumed: usize,
    /// A second, relative seek, where one offset could not hold both.
    then: Option<i64>,
}

impl<R: AsyncRead> BufReader<R> {
    /// With a buffer of 8 KiB.
    pub fn new(inner: R) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// With a buffer of `capacity` bytes.
    ///
    /// # Panics
    /// If `capacity` is zero.
    #[track_caller]
    pub fn with_capacity(capacity: usize, inner: R) -> Self {
        assert!(
            capacity > 0,
            "a read buffer's capacity must be greater than 0, or it would seem to be at its end"
        );
        Self::growing(capacity, capacity, inner)
    }

    pub(in crate::io::util) fn growing(capacity: usize, max_capacity: usize, inner: R) -> Self {
        let buffer = Vec::with_capacity(capacity).into();
        Self { inner, buffer, consumed: 0, max_capacity, seeking: None }
    }

    /// The reader.
    pub fn get_ref(&self) -> &R {
        &self.inner
    }

    /// The reader. Reading from it directly skips what is in the buffer.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.inner
    }

    /// [`get_mut`](Self::get_mut), pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut R> {
        self.project().inner
    }

    /// The reader, without what is in the buffer.
    pub fn into_inner(self) -> R {
        self.inner
    }

    /// The bytes that were read ahead and are not yet consumed.
    #[inline]
    pub fn buffer(&self) -> &[u8] {
        &self.buffer.get()[self.consumed..]
    }

    fn poll_refill(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        let this = self.project();
        let (filled, capacity) = (this.buffer.get().len(), this.buffer.get().capacity());
        this.buffer.clear();
        (*this.consumed, *this.seeking) = (0, None);
        if filled == capacity && capacity < *this.max_capacity {
            *this.buffer = Vec::with_capacity(*this.max_capacity).into();
        }
        this.buffer.poll_read(this.inner, cx)
    }

    /// Reads once into the room after the buffered bytes. With no room it is `Pending` and wakes
    /// nobody, so the caller must be waiting for something else.
    pub(in crate::io::util) fn poll_read_ahead(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<usize>> {
        let this = self.project();
        if this.buffer.get().len() == this.buffer.get().capacity() {
            return Poll::Pending;
        }
        this.buffer.poll_read(this.inner, cx)
    }
}

impl<R> BufReader<R> {
    /// Puts something between the buffer and the reader.
    pub(super) fn map<T>(self, wrap: impl FnOnce(R) -> T) -> BufReader<T> {
        let Self { inner, buffer, consumed, max_capacity, seeking } = self;
        BufReader { inner: wrap(inner), buffer, consumed, max_capacity, seeking }
    }
}

impl<R: AsyncRead> AsyncRead for BufReader<R> {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        if self.buffer().is_empty() && buf.remaining() >= self.buffer.get().capacity() {
            let this = self.project();
            *this.seeking = None;
            return this.inner.poll_read(cx, buf);
        }
        let bytes = ready!(self.as_mut().poll_fill_buf(cx))?;
        let count = bytes.len().min(buf.remaining());
        buf.put_slice(&bytes[..count]);
        *self.project().consumed += count;
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncRead> AsyncBufRead for BufReader<R> {
    #[inline]
    fn poll_fill_buf(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<&[u8]>> {
        if self.buffer().is_empty() {
            ready!(self.as_mut().poll_refill(cx))?;
        }
        Poll::Ready(Ok(self.into_ref().get_ref().buffer()))
    }

    #[inline]
    fn consume(self: Pin<&mut Self>, amt: usize) {
        let amt = amt.min(self.buffer().len());
        *self.project().consumed += amt;
    }
}

/// A relative seek counts from the next byte that a read would give. A seek that succeeds empties
/// the buffer, so the inner reader is then at the same position.
impl<R: AsyncRead + AsyncSeek> AsyncSeek for BufReader<R> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> Result<()> {
        let ahead = self.buffer().len() as i64;
        let (first, then) = match position {
            SeekFrom::Current(offset) => match offset.checked_sub(ahead) {
                Some(offset) => (SeekFrom::Current(offset), None),
                None => (SeekFrom::Current(-ahead), Some(offset)),
            },
            absolute => (absolute, None),
        };
        let this = self.project();
        this.inner.start_seek(first)?;
        let consumed = std::mem::replace(this.consumed, this.buffer.get().len());
        *this.seeking = Some(PendingSeek { consumed, then });
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        let mut this = self.project();
        let result = ready!(this.inner.as_mut().poll_complete(cx));
        match this.seeking.take() {
            Some(PendingSeek { consumed, .. }) if result.is_err() => *this.consumed = consumed,
            Some(PendingSeek { then: Some(offset), .. }) => {
                this.inner.as_mut().start_seek(SeekFrom::Current(offset))?;
                return this.inner.poll_complete(cx);
            }
            _ => {}
        }
        Poll::Ready(result)
    }
}

impl<R: AsyncRead + AsyncWrite> AsyncWrite for BufReader<R> {
    delegate!(AsyncWrite to inner);
}

impl<R: fmt::Debug> fmt::Debug for BufReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buffer = self.buffer.get();
        f.debug_struct("BufReader")
            .field("reader", &self.inner)
            .field(
                "buffer",
                &format_args!("{}/{}", buffer.len() - self.consumed, buffer.capacity()),
            )
            .finish()
    }
}
