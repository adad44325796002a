//! [`AsyncReadExt`].

use std::borrow::BorrowMut;
use std::io::{Error, ErrorKind, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;

use super::{Operation, Step, for_wide_numbers, operation, text};
use crate::io::util::retry::poll_uninterrupted;
use crate::io::util::uninit::{Filling, poll_read_buf};
use crate::io::{AsyncRead, Chain, ReadBuf, Take};

macro_rules! read_number {
    ($number:ty, $big:ident, $little:ident, $($writes:ident),*) => {
        read_number!(
            $big,
            $number,
            from_be_bytes,
            "big-endian. Not cancel-safe: it may take some of the bytes"
        );
        read_number!(
            $little,
            $number,
            from_le_bytes,
            "little-endian. Not cancel-safe: it may take some of the bytes"
        );
    };
    ($name:ident, $number:ty, $decode:ident, $note:literal) => {
        #[doc = concat!("Reads one `", stringify!($number), "`, ", $note, ".")]
        ///
        /// # Errors
        /// As [`read_exact`](Self::read_exact).
        #[inline]
        fn $name(&mut self) -> Operation<ReadNumber<'_, Self, $number, { size_of::<$number>() }>>
        where
            Self: Unpin,
        {
            let decode = <$number>::$decode;
            operation(ReadNumber {
                reader: self,
                bytes: [0; size_of::<$number>()],
                filled: 0,
                decode,
            })
        }
    };
}

/// Reading with `.await`. Every [`AsyncRead`] has it.
///
/// The methods that read more than once retry a read that is [`Interrupted`](ErrorKind::Interrupted).
pub trait AsyncReadExt: AsyncRead {
    /// A reader of all of this one, and then of `next`.
    fn chain<R>(self, next: R) -> Chain<Self, R>
    where
        Self: Sized,
        R: AsyncRead,
    {
        Chain::new(self, next)
    }

    /// A reader that ends after at most `limit` bytes of this one.
    fn take(self, limit: u64) -> Take<Self>
    where
        Self: Sized,
    {
        Take::new(self, limit)
    }

    /// Reads once, and gives the count of bytes. Zero is the end, unless `buf` is empty.
    ///
    /// Cancel-safe: a dropped call has read nothing.
    #[inline]
    fn read<'a>(&'a mut self, buf: &'a mut [u8]) -> Operation<Read<'a, Self>>
    where
        Self: Unpin,
    {
        operation(Read { reader: self, buf })
    }

    /// Reads once into the room that `buf` has, advances it, and gives the count of bytes. Zero is
    /// the end, unless `buf` is full.
    ///
    /// Cancel-safe: a dropped call has read nothing.
    #[inline]
    fn read_buf<'a, B>(&'a mut self, buf: &'a mut B) -> Operation<ReadInto<'a, Self, B>>
    where
        Self: Unpin,
        B: BufMut + ?Sized,
    {
        operation(ReadInto { reader: self, buf })
    }

    /// Fills `buf`, and gives its length.
    ///
    /// Not cancel-safe: a dropped call may have read some bytes, and does not say how many.
    ///
    /// # Errors
    /// [`UnexpectedEof`](ErrorKind::UnexpectedEof) if the reader ends first.
    #[inline]
    fn read_exact<'a>(&'a mut self, buf: &'a mut [u8]) -> Operation<ReadExact<'a, Self>>
    where
        Self: Unpin,
    {
        operation(ReadExact { reader: self, buf, filled: 0 })
    }

    /// Appends everything up to the end to `buf`, and gives the count of bytes.
    ///
    /// Cancel-safe but for the count: after a drop, or an error, all that was read is in `buf`.
    fn read_to_end<'a>(&'a mut self, buf: &'a mut Vec<u8>) -> Operation<ReadToEnd<'a, Self>>
    where
        Self: Unpin,
    {
        operation(ReadToEnd { reader: self, start: buf.len(), all: Gather::new(buf.into()) })
    }

    /// Appends everything up to the end to `dst`, and gives the count of bytes.
    ///
    /// Not cancel-safe: a dropped call loses what it has read, and leaves `dst` as it was.
    ///
    /// # Errors
    /// [`InvalidData`](ErrorKind::InvalidData) if the bytes are not UTF-8, with a
    /// [`Utf8Error`](std::str::Utf8Error) that counts from the start of `dst`. Any error leaves `dst`
    /// as it was. [`read_to_end`](Self::read_to_end) keeps what came before one.
    fn read_to_string<'a>(&'a mut self, dst: &'a mut String) -> Operation<ReadToString<'a, Self>>
    where
        Self: Unpin,
    {
        operation(ReadToString { reader: self, all: Gather::new(text::staging(dst).into()), dst })
    }

    read_number!(read_u8, u8, from_be_bytes, "a single byte. Cancel-safe");
    read_number!(read_i8, i8, from_be_bytes, "a single byte. Cancel-safe");
    for_wide_numbers!(read_number);
}

impl<R: AsyncRead + ?Sized> AsyncReadExt for R {}

#[inline]
fn poll_read<R: AsyncRead + Unpin + ?Sized>(
    reader: &mut R,
    cx: &mut Context<'_>,
    buf: &mut [u8],
) -> Poll<Result<usize>> {
    let mut buf = ReadBuf::new(buf);
    Pin::new(reader).poll_read(cx, &mut buf).map_ok(|()| buf.filled().len())
}

#[inline]
fn poll_read_exact<R: AsyncRead + Unpin + ?Sized>(
    reader: &mut R,
    cx: &mut Context<'_>,
    buf: &mut [u8],
    filled: &mut usize,
    early_end: impl FnOnce() -> Error,
) -> Poll<Result<usize>> {
    while *filled < buf.len() {
        match ready!(poll_uninterrupted(cx, |cx| poll_read(reader, cx, &mut buf[*filled..])))? {
            0 => return Poll::Ready(Err(early_end())),
            count => *filled += count,
        }
    }
    Poll::Ready(Ok(buf.len()))
}

#[derive(Debug)]
pub struct Read<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut [u8],
}

impl<R: AsyncRead + Unpin + ?Sized> Step for Read<'_, R> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        poll_read(self.reader, cx, self.buf)
    }
}

#[derive(Debug)]
pub struct ReadInto<'a, R: ?Sized, B: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut B,
}

impl<R: AsyncRead + Unpin + ?Sized, B: BufMut + ?Sized> Step for ReadInto<'_, R, B> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        poll_read_buf(Pin::new(&mut *self.reader), cx, self.buf)
    }
}

#[derive(Debug)]
pub struct ReadExact<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut [u8],
    filled: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadExact<'_, R> {
    type Value = usize;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        let early_end = || Error::new(ErrorKind::UnexpectedEof, "early eof");
        poll_read_exact(self.reader, cx, self.buf, &mut self.filled, early_end)
    }
}

#[derive(Debug)]
pub struct ReadNumber<'a, R: ?Sized, T, const N: usize> {
    reader: &'a mut R,
    bytes: [u8; N],
    filled: usize,
    decode: fn([u8; N]) -> T,
}

impl<R: AsyncRead + Unpin + ?Sized, T, const N: usize> Step for ReadNumber<'_, R, T, N> {
    type Value = T;

    #[inline]
    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<T>> {
        // This is how a loop over numbers ends, so it allocates no message.
        let early_end = || ErrorKind::UnexpectedEof.into();
        let poll = poll_read_exact(self.reader, cx, &mut self.bytes, &mut self.filled, early_end);
        poll.map_ok(|_| (self.decode)(self.bytes))
    }
}

/// The least that one read to the end asks for.
const PROBE: usize = 32;

/// Below this length a vector grows fourfold: reads cost more than the room that this may waste.
const SMALL: usize = 64 * 1024;

/// A vector that grows to hold all of a reader.
#[derive(Debug)]
struct Gather<V> {
    bytes: Filling<V>,
    /// The caller's capacity, which may have been chosen to fit exactly.
    given: usize,
}

impl<V: BorrowMut<Vec<u8>>> Gather<V> {
    fn new(bytes: Filling<V>) -> Self {
        Self { given: bytes.get().capacity(), bytes }
    }

    fn poll_all<R: AsyncRead + Unpin + ?Sized>(
        &mut self,
        reader: &mut R,
        cx: &mut Context<'_>,
    ) -> Poll<Result<()>> {
        while ready!(poll_uninterrupted(cx, |cx| self.poll_more(reader, cx)))? > 0 {}
        Poll::Ready(Ok(()))
    }

    fn poll_more<R: AsyncRead + Unpin + ?Sized>(
        &mut self,
        reader: &mut R,
        cx: &mut Context<'_>,
    ) -> Poll<Result<usize>> {
        let len = self.bytes.get().len();
        if len == self.given && len > 0 {
            let mut probe = [0; PROBE];
            let count = ready!(poll_read(reader, cx, &mut probe))?;
            self.bytes.get_mut().extend_from_slice(&probe[..count]);
            return Poll::Ready(Ok(count));
        }
        if len == self.bytes.get().capacity() {
            self.bytes.get_mut().try_reserve(if len < SMALL { PROBE.max(3 * len) } else { len })?;
        }
        self.bytes.poll_read(Pin::new(reader), cx)
    }
}

#[derive(Debug)]
pub struct ReadToEnd<'a, R: ?Sized> {
    reader: &'a mut R,
    all: Gather<&'a mut Vec<u8>>,
    start: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadToEnd<'_, R> {
    type Value = usize;

    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        self.all.poll_all(self.reader, cx).map_ok(|()| self.all.bytes.get().len() - self.start)
    }
}

#[derive(Debug)]
pub struct ReadToString<'a, R: ?Sized> {
    reader: &'a mut R,
    all: Gather<Vec<u8>>,
    dst: &'a mut String,
}

impl<R: AsyncRead + Unpin + ?Sized> Step for ReadToString<'_, R> {
    type Value = usize;

    fn step(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize>> {
        ready!(self.all.poll_all(self.reader, cx))?;
        Poll::Ready(text::append(self.dst, std::mem::take(self.all.bytes.get_mut())))
    }
}
