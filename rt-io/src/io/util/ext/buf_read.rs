//! [`AsyncBufReadExt`], [`Lines`] and [`Split`].

use std::future::poll_fn;
use std::io::{Error, ErrorKind, Result};
use std::mem::take;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{Operation, Step, operation, text};
use crate::io::AsyncBufRead;
use crate::io::util::retry::poll_uninterrupted;
use crate::sys::find;

/// Reading up to a delimiter with `.await`. Every [`AsyncBufRead`] has it.
///
/// A line or segment may be of any length. Bound one from an untrusted peer with
/// [`take`](crate::io::AsyncReadExt::take).
pub trait AsyncBufReadExt: AsyncBufRead {
    /// Appends to `buf` everything up to and including `byte`, or up to the end, and gives the
    /// count of bytes.
    ///
    /// Cancel-safe but for the count: after a drop, or an error, all that was read is in `buf`.
    #[inline]
    fn read_until<'a>(
        &'a mut self,
        byte: u8,
        buf: &'a mut Vec<u8>,
    ) -> Operation<ReadUntil<'a, Self>>
    where
        Self: Unpin,
    {
        operation(ReadUntil { reader: self, delimiter: byte, start: buf.len(), buf })
    }

    /// Appends the next line to `buf`, with its ending, and gives the count of bytes. Zero is the end.
    ///
    /// Not cancel-safe: a dropped call loses what it has read, and leaves `buf` as it was.
    /// [`Lines::next_line`] loses nothing.
    ///
    /// # Errors
    /// [`InvalidData`](ErrorKind::InvalidData) for a line that is not UTF-8, as in
    /// [`read_to_string`](crate::io::AsyncReadExt::read_to_string). The error of [`Lines::next_line`]
    /// also has the line's bytes.
    ///
    /// After the reader's own error, the part of the line before it is in `buf`, if that is UTF-8.
    #[inline]
    fn read_line<'a>(&'a mut self, buf: &'a mut String) -> Operation<ReadLine<'a, Self>>
    where
        Self: Unpin,
    {
        operation(ReadLine { reader: self, line: text::staging(buf), buf })
    }

    /// The segments that `byte` separates, without it.
    fn split(self, byte: u8) -> Split<Self>
    where
        Self: Sized + Unpin,
    {
        Split { reader: self, delimiter: byte, partial: Vec::new() }
    }

    /// The buffered bytes, after a read if there are none. They stay in the buffer until they are
    /// [consumed](Self::consume). An empty slice is the end.
    ///
    /// Cancel-safe.
    #[inline]
    fn fill_buf(&mut self) -> Operation<FillBuf<'_, Self>>
    where
        Self: Unpin,
    {
        operation(FillBuf(Some(self)))
    }

    /// Takes `amt` bytes off the front of what [`fill_buf`](Self::fill_buf) gave.
    #[inline]
    fn consume(&mut self, amt: usize)
    where
        Self: Unpin,
    {
        AsyncBufRead::consume(Pin::new(self), amt);
    }

    /// The lines, each without its `\n` or `\r\n`.
    fn lines(self) -> Lines<Self>
    where
        Self: Sized,
    {
        Lines { reader: self, partial: Vec::new() }
    }
}

impl<R: AsyncBufRead + ?Sized> AsyncBufReadExt for R {}

#[inline]
fn poll_read_until<R: AsyncBufRead + ?Sized>(
    mut reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    delimiter: u8,
    out: &mut Vec<u8>,
) -> Poll<Result<()>> {
    loop {
        let (used, done) = ready!(poll_uninterrupted(cx, |cx| {
            reader.as_mut().poll_fill_buf(cx).map_ok(|bytes| {
                let found = find(delimiter, bytes);
                let used = found.map_or(bytes.len(), |at| at + 1);
                match out.capacity() {
                    // Allocating outright is faster than growing from nothing.
                    0 => *out = bytes[..used].to_vec(),
                    _ => out.extend_from_slice(&bytes[..used]),
                }
                (used, found.is_some() || used == 0)
            })
        }))?;
        reader.as_mut().consume(used);
        if done {
            return Poll::Ready(Ok(()));
        }
    }
}

#[derive(Debug)]
pub struct ReadUntil<'a, R: ?Sized> {
    reader: &'a mut R,
    delimiter: u8,
    buf: &'a mut Vec<u8>,
    start: usize,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Step for ReadUntil<'_, R> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        let poll = poll_read_until(Pin::new(&mut *self.reader), cx, self.delimiter, self.buf);
        poll.map_ok(|()| self.buf.len() - self.start)
    }
}

#[derive(Debug)]
pub struct ReadLine<'a, R: ?Sized> {
    reader: &'a mut R,
    line: Vec<u8>,
    buf: &'a mut String,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Step for ReadLine<'_, R> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        let ended = ready!(poll_read_until(Pin::new(&mut *self.reader), cx, b'\n', &mut self.line));
        Poll::Ready(ended.and(text::append(self.buf, take(&mut self.line))))
    }
}

#[derive(Debug)]
pub struct FillBuf<'a, R: ?Sized>(Option<&'a mut R>);

impl<'a, R: AsyncBufRead + Unpin + ?Sized> Step for FillBuf<'a, R> {
    type Value = &'a [u8];

    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<&'a [u8]>> {
        const DONE: &str = "`fill_buf` was polled after it completed";
        // The bytes outlive this call only if the reader is given up for good, and it must be kept
        // if the answer is `Pending`. So ask twice: the second answer comes from the buffer.
        if ready!(Pin::new(self.0.as_deref_mut().expect(DONE)).poll_fill_buf(cx))?.is_empty() {
            return Poll::Ready(Ok(&[]));
        }
        let reader = Pin::new(self.0.take().expect(DONE));
        let poll = rt_task::budget::suspend(|| reader.poll_fill_buf(cx));
        assert!(poll.is_ready(), "`poll_fill_buf` gave `Pending` with bytes left to consume");
        poll
    }
}

pin_project! {
    /// The segments of a reader, from [`AsyncBufReadExt::split`].
    #[derive(Debug)]
    #[must_use = "segments are read only when you ask for them"]
    pub struct Split<R> {
        #[pin]
        reader: R,
        delimiter: u8,
        partial: Vec<u8>,
    }
}

impl<R: AsyncBufRead + Unpin> Split<R> {
    /// The next segment, or `None` at the end.
    ///
    /// Cancel-safe: part of a segment is kept for the next call, after an error too.
    pub async fn next_segment(&mut self) -> Result<Option<Vec<u8>>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_segment(cx)).await
    }
}

impl<R: AsyncBufRead> Split<R> {
    /// [`next_segment`](Self::next_segment), for a hand-written `poll`.
    pub fn poll_next_segment(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Vec<u8>>>> {
        let this = self.project();
        ready!(poll_read_until(this.reader, cx, *this.delimiter, this.partial))?;
        Poll::Ready(Ok((!this.partial.is_empty()).then(|| {
            this.partial.pop_if(|last| last == this.delimiter);
            take(this.partial)
        })))
    }
}

pin_project! {
    /// The lines of a reader, from [`AsyncBufReadExt::lines`].
    #[derive(Debug)]
    #[must_use = "lines are read only when you ask for them"]
    pub struct Lines<R> {
        #[pin]
        reader: R,
        partial: Vec<u8>,
    }
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    /// The next line, or `None` at the end.
    ///
    /// Cancel-safe: part of a line is kept for the next call, after the reader's error too.
    ///
    /// # Errors
    /// [`InvalidData`](ErrorKind::InvalidData) for a line that is not UTF-8. Its payload is a
    /// [`FromUtf8Error`](std::string::FromUtf8Error) with the line's bytes, and the next call gives
    /// the line after it.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_line(cx)).await
    }

    /// The reader.
    pub fn get_ref(&mut self) -> &R {
        &self.reader
    }

    /// The reader. What is read from it directly appears in no line.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.reader
    }

    /// The reader. Any part of a line that a dropped call had read is lost.
    pub fn into_inner(self) -> R {
        self.reader
    }
}

impl<R: AsyncBufRead> Lines<R> {
    /// [`next_line`](Self::next_line), for a hand-written `poll`.
    #[inline]
    pub fn poll_next_line(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<String>>> {
        let this = self.project();
        ready!(poll_read_until(this.reader, cx, b'\n', this.partial))?;
        if this.partial.is_empty() {
            return Poll::Ready(Ok(None));
        }
        let mut line = take(this.partial);
        if line.pop_if(|last| *last == b'\n').is_some() {
            line.pop_if(|last| *last == b'\r');
        }
        let line =
            String::from_utf8(line).map_err(|bytes| Error::new(ErrorKind::InvalidData, bytes));
        Poll::Ready(line.map(Some))
    }
}
