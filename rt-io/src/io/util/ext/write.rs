//! [`AsyncWriteExt`].

use std::io::{IoSlice, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Buf;

use super::{Operation, Step, for_wide_numbers, operation};
use crate::io::AsyncWrite;
use crate::io::util::retry::poll_write_some;

macro_rules! write_number {
    ($number:ty, $read_big:ident, $read_little:ident, $big:ident, $little:ident) => {
        write_number!(
            $big,
            $number,
            to_be_bytes,
            "big-endian. Not cancel-safe: it may write some of the bytes"
        );
        write_number!(
            $little,
            $number,
            to_le_bytes,
            "little-endian. Not cancel-safe: it may write some of the bytes"
        );
    };
    ($name:ident, $number:ty, $encode:ident, $note:literal) => {
        #[doc = concat!("Writes one `", stringify!($number), "`, ", $note, ".")]
        ///
        /// # Errors
        /// As [`write_all`](Self::write_all).
        #[inline]
        fn $name(&mut self, n: $number) -> Operation<WriteAll<'_, Self, [u8; size_of::<$number>()]>>
        where
            Self: Unpin,
        {
            operation(WriteAll { writer: self, bytes: n.$encode(), written: 0 })
        }
    };
}

/// Writing with `.await`. Every [`AsyncWrite`] has it.
///
/// The methods that write all of something retry a write that is
/// [`Interrupted`](std::io::ErrorKind::Interrupted).
pub trait AsyncWriteExt: AsyncWrite {
    /// Writes once, and gives the count of bytes, which may be fewer than all.
    ///
    /// Cancel-safe: a dropped call has written nothing.
    #[inline]
    fn write<'a>(&'a mut self, src: &'a [u8]) -> Operation<Write<'a, Self>>
    where
        Self: Unpin,
    {
        operation(Write { writer: self, src })
    }

    /// [`write`](Self::write), from several slices in turn. Cancel-safe.
    #[inline]
    fn write_vectored<'a, 'b>(
        &'a mut self,
        bufs: &'a [IoSlice<'b>],
    ) -> Operation<WriteVectored<'a, 'b, Self>>
    where
        Self: Unpin,
    {
        operation(WriteVectored { writer: self, bufs })
    }

    /// Writes once from `src`, advances it, and gives the count of bytes. A
    /// [vectored](AsyncWrite::is_write_vectored) writer gets a vectored write, of up to 64 chunks.
    ///
    /// Cancel-safe: a dropped call has written nothing.
    #[inline]
    fn write_buf<'a, B>(&'a mut self, src: &'a mut B) -> Operation<WriteBuf<'a, Self, B>>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        operation(WriteBuf { writer: self, src })
    }

    /// Repeats [`write_buf`](Self::write_buf) until all of `src` is written.
    ///
    /// Cancel-safe: after a drop, or an error, `src` holds just what was not written.
    ///
    /// # Errors
    /// As [`write_all`](Self::write_all).
    #[inline]
    fn write_all_buf<'a, B>(&'a mut self, src: &'a mut B) -> Operation<WriteAllBuf<'a, Self, B>>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        operation(WriteAllBuf(WriteBuf { writer: self, src }))
    }

    /// Writes all of `src`.
    ///
    /// Not cancel-safe: a dropped call may have written some bytes, and does not say how many.
    /// [`write_all_buf`](Self::write_all_buf) keeps count.
    ///
    /// # Errors
    /// [`WriteZero`](std::io::ErrorKind::WriteZero) if the writer takes no more.
    #[inline]
    fn write_all<'a>(&'a mut self, src: &'a [u8]) -> Operation<WriteAll<'a, Self, &'a [u8]>>
    where
        Self: Unpin,
    {
        operation(WriteAll { writer: self, bytes: src, written: 0 })
    }

    write_number!(write_u8, u8, to_be_bytes, "a single byte. Cancel-safe");
    write_number!(write_i8, i8, to_be_bytes, "a single byte. Cancel-safe");
    for_wide_numbers!(write_number);

    /// Waits until everything that was written has left the writer's buffers.
    ///
    /// Cancel-safe: the next call goes on from where a dropped one stopped.
    #[inline]
    fn flush(&mut self) -> Operation<Flush<'_, Self>>
    where
        Self: Unpin,
    {
        operation(Flush(self))
    }

    /// Flushes, and tells the other end, if there is one, that nothing more will be written.
    ///
    /// Cancel-safe: the next call goes on from where a dropped one stopped.
    #[inline]
    fn shutdown(&mut self) -> Operation<Shutdown<'_, Self>>
    where
        Self: Unpin,
    {
        operation(Shutdown(self))
    }
}

impl<W: AsyncWrite + ?Sized> AsyncWriteExt for W {}

#[derive(Debug)]
pub struct Write<'a, W: ?Sized> {
    writer: &'a mut W,
    src: &'a [u8],
}

impl<W: AsyncWrite + Unpin + ?Sized> Step for Write<'_, W> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        Pin::new(&mut *self.writer).poll_write(cx, self.src)
    }
}

#[derive(Debug)]
pub struct WriteVectored<'a, 'b, W: ?Sized> {
    writer: &'a mut W,
    bufs: &'a [IoSlice<'b>],
}

impl<W: AsyncWrite + Unpin + ?Sized> Step for WriteVectored<'_, '_, W> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        Pin::new(&mut *self.writer).poll_write_vectored(cx, self.bufs)
    }
}

/// The most chunks of a [`Buf`] in one write. More would save calls, and cost time to set up.
const CHUNKS: usize = 64;

#[derive(Debug)]
pub struct WriteBuf<'a, W, B> {
    writer: &'a mut W,
    src: &'a mut B,
}

impl<W: AsyncWrite + Unpin, B: Buf> Step for WriteBuf<'_, W, B> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        if !self.src.has_remaining() {
            return Poll::Ready(Ok(0));
        }
        let (writer, first) = (Pin::new(&mut *self.writer), self.src.chunk());
        let count = ready!(if !writer.is_write_vectored() {
            writer.poll_write(cx, first)
        } else if first.len() == self.src.remaining() {
            writer.poll_write_vectored(cx, &[IoSlice::new(first)])
        } else {
            let mut chunks = [IoSlice::new(&[]); CHUNKS];
            let used = self.src.chunks_vectored(&mut chunks);
            writer.poll_write_vectored(cx, &chunks[..used])
        })?;
        self.src.advance(count);
        Poll::Ready(Ok(count))
    }
}

#[derive(Debug)]
pub struct WriteAllBuf<'a, W, B>(WriteBuf<'a, W, B>);

impl<W: AsyncWrite + Unpin, B: Buf> Step for WriteAllBuf<'_, W, B> {
    type Value = ();

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while self.0.src.has_remaining() {
            ready!(poll_write_some(cx, |cx| self.0.step(cx)))?;
        }
        Poll::Ready(Ok(()))
    }
}

#[derive(Debug)]
pub struct WriteAll<'a, W: ?Sized, B> {
    writer: &'a mut W,
    bytes: B,
    written: usize,
}

impl<W: AsyncWrite + Unpin + ?Sized, B: AsRef<[u8]>> Step for WriteAll<'_, W, B> {
    type Value = ();

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while let rest @ [_, ..] = &self.bytes.as_ref()[self.written..] {
            let write = |cx: &mut Context<'_>| Pin::new(&mut *self.writer).poll_write(cx, rest);
            self.written += ready!(poll_write_some(cx, write))?;
        }
        Poll::Ready(Ok(()))
    }
}

#[derive(Debug)]
pub struct Flush<'a, W: ?Sized>(&'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Step for Flush<'_, W> {
    type Value = ();

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut *self.0).poll_flush(cx)
    }
}

#[derive(Debug)]
pub struct Shutdown<'a, W: ?Sized>(&'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Step for Shutdown<'_, W> {
    type Value = ();

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut *self.0).poll_shutdown(cx)
    }
}
