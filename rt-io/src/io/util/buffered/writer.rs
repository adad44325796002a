//! [`BufWriter`].

use std::fmt;
use std::io::{Error, IoSlice, Result, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{DEFAULT_CAPACITY, reader::BufReader};
use crate::io::delegate::delegate;
use crate::io::util::retry::poll_write_some;
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pin_project! {
    /// Gathers small writes in a buffer, and passes them on in large ones. Reads pass straight
    /// through.
    ///
    /// A destructor cannot wait, so call [`flush`](crate::io::AsyncWriteExt::flush) at the end:
    /// what is in the buffer is lost when this is dropped or unwrapped.
    pub struct BufWriter<W> {
        #[pin]
        inner: W,
        buffer: Vec<u8>,
        // So much of the buffer has been passed on.
        written: usize,
        // A seek that starts when the buffer is empty.
        seek: Option<SeekFrom>,
    }
}

impl<W: AsyncWrite> BufWriter<W> {
    /// With a buffer of 8 KiB.
    pub fn new(inner: W) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// With a buffer of `cap` bytes.
    pub fn with_capacity(cap: usize, inner: W) -> Self {
        Self { inner, buffer: Vec::with_capacity(cap), written: 0, seek: None }
    }

    /// The writer.
    pub fn get_ref(&self) -> &W {
        &self.inner
    }

    /// The writer. Writing to it directly overtakes what is in the buffer.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.inner
    }

    /// [`get_mut`](Self::get_mut), pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut W> {
        self.project().inner
    }

    /// The writer, without what is in the buffer.
    pub fn into_inner(self) -> W {
        self.inner
    }

    /// The bytes that have not been passed on.
    pub fn buffer(&self) -> &[u8] {
        &self.buffer[self.written..]
    }

    #[inline]
    fn room(&self) -> usize {
        self.buffer.capacity() - self.buffer.len()
    }

    fn poll_drain(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let mut this = self.project();
        let result = loop {
            let rest @ [_, ..] = &this.buffer[*this.written..] else { break Ok(()) };
            match ready!(poll_write_some(cx, |cx| this.inner.as_mut().poll_write(cx, rest))) {
                Ok(count) => *this.written += count,
                Err(error) => break Err(error),
            }
        };
        // After an error too, what was passed on makes room for later writes.
        this.buffer.drain(..std::mem::take(this.written));
        Poll::Ready(result)
    }

    /// Makes room for `len` bytes. False if they are so many that they should bypass the buffer,
    /// which is then empty.
    #[inline]
    fn poll_room(mut self: Pin<&mut Self>, cx: &mut Context<'_>, len: usize) -> Poll<Result<bool>> {
        if len > self.room() {
            ready!(self.as_mut().poll_drain(cx))?;
        }
        Poll::Ready(Ok(len < self.buffer.capacity()))
    }
}

impl<RW> BufWriter<BufReader<RW>> {
    /// Swaps the two layers, each with its buffer.
    pub(super) fn transpose(self) -> BufReader<BufWriter<RW>> {
        let Self { inner, buffer, written, seek } = self;
        inner.map(|inner| BufWriter { inner, buffer, written, seek })
    }
}

impl<W: AsyncWrite> AsyncWrite for BufWriter<W> {
    #[inline]
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<Result<usize>> {
        if !ready!(self.as_mut().poll_room(cx, buf.len()))? {
            return self.project().inner.poll_write(cx, buf);
        }
        self.project().buffer.extend_from_slice(buf);
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        if self.inner.is_write_vectored() {
            let len = bufs.iter().map(|buf| buf.len()).fold(0, usize::saturating_add);
            if !ready!(self.as_mut().poll_room(cx, len))? {
                return self.project().inner.poll_write_vectored(cx, bufs);
            }
        } else if let Some(first) = bufs.iter().find(|buf| !buf.is_empty())
            && !ready!(self.as_mut().poll_room(cx, first.len()))?
        {
            return self.project().inner.poll_write(cx, first);
        }
        let room = self.room();
        for buf in bufs {
            if buf.len() > self.room() {
                break;
            }
            self.as_mut().project().buffer.extend_from_slice(buf);
        }
        Poll::Ready(Ok(room - self.room()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.project().inner.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.project().inner.poll_shutdown(cx)
    }
}

/// A seek first passes on what is in the buffer.
impl<W: AsyncWrite + AsyncSeek> AsyncSeek for BufWriter<W> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> Result<()> {
        if self.seek.is_some() {
            return Err(Error::other("a seek is in progress: call `poll_complete` first"));
        }
        *self.project().seek = Some(position);
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        if let Some(position) = self.seek {
            let idle = match ready!(self.as_mut().poll_drain(cx)) {
                Ok(()) => ready!(self.as_mut().project().inner.poll_complete(cx)),
                Err(error) => Err(error),
            };
            let this = self.as_mut().project();
            *this.seek = None;
            idle.and_then(|_| this.inner.start_seek(position))?;
        }
        self.project().inner.poll_complete(cx)
    }
}

impl<W: AsyncWrite + AsyncRead> AsyncRead for BufWriter<W> {
    delegate!(AsyncRead to inner);
}

impl<W: AsyncWrite + AsyncBufRead> AsyncBufRead for BufWriter<W> {
    delegate!(AsyncBufRead to inner);
}

impl<W: fmt::Debug> fmt::Debug for BufWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buffer = &self.buffer;
        f.debug_struct("BufWriter")
            .field("writer", &self.inner)
            .field("buffer", &format_args!("{}/{}", buffer.len() - self.written, buffer.capacity()))
            .finish()
    }
}
