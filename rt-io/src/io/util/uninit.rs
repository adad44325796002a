//! Reading into memory that has not been initialized.
//!
//! A reader is safe code that we cannot trust: all that is believed of it is what the [`ReadBuf`]
//! that it was given says afterwards, once that is seen to be the same buffer.

use std::borrow::BorrowMut;
use std::io::Result;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;

use super::{AsyncRead, ReadBuf};

/// Reads once into `space`, and gives the count of bytes read. It raises `initialized` to cover
/// them, and whatever else the reader initialized.
///
/// # Safety
/// The first `initialized` bytes of `space` must be initialized.
#[inline]
unsafe fn poll_read_into<R: AsyncRead + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    space: &mut [MaybeUninit<u8>],
    initialized: &mut usize,
) -> Poll<Result<usize>> {
    let lent = (space.as_ptr().cast::<u8>(), space.len());
    let mut buf = ReadBuf::uninit(space);
    // SAFETY: the caller vouches for these bytes.
    unsafe { buf.assume_init(*initialized) };
    let poll = reader.poll_read(cx, &mut buf);
    assert!(
        lent == (buf.filled().as_ptr(), buf.capacity()),
        "`poll_read` replaced its `ReadBuf`: it must fill the one that it is given"
    );
    *initialized = buf.initialized().len();
    poll.map_ok(|()| buf.filled().len())
}

/// Reads once into the next chunk of `buf`.
#[inline]
pub(super) fn poll_read_buf<R: AsyncRead + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    buf: &mut (impl BufMut + ?Sized),
) -> Poll<Result<usize>> {
    if !buf.has_remaining_mut() {
        return Poll::Ready(Ok(0));
    }
    // SAFETY: a `ReadBuf` never makes a byte uninitialized, and none is claimed to be initialized.
    let poll = unsafe { poll_read_into(reader, cx, buf.chunk_mut().as_uninit_slice_mut(), &mut 0) };
    let count = ready!(poll)?;
    // SAFETY: the read filled this many bytes of the chunk.
    unsafe { buf.advance_mut(count) };
    Poll::Ready(Ok(count))
}

/// Reads once, adding at most `limit` bytes to `buf`.
pub(super) fn poll_read_at_most<R: AsyncRead + ?Sized>(
    reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    buf: &mut ReadBuf<'_>,
    limit: usize,
) -> Poll<Result<usize>> {
    let limit = limit.min(buf.remaining());
    let mut initialized = limit.min(buf.initialized().len() - buf.filled().len());
    // SAFETY: a `ReadBuf` never makes a byte uninitialized. `buf` vouches for `initialized` before
    // the read, and `poll_read_into` after it.
    let poll = unsafe {
        let poll = poll_read_into(reader, cx, &mut buf.unfilled_mut()[..limit], &mut initialized);
        buf.assume_init(initialized);
        poll
    };
    let count = ready!(poll)?;
    buf.advance(count);
    Poll::Ready(Ok(count))
}

/// A vector, owned or borrowed, that reads append to. It remembers how much of the spare capacity
/// is initialized, so that a reader which zeroes its buffer does not do so again at every read.
#[derive(Debug)]
pub(super) struct Filling<V> {
    vec: V,
    /// So many bytes past the vector's length are initialized.
    initialized: usize,
}

impl From<Vec<u8>> for Filling<Vec<u8>> {
    fn from(vec: Vec<u8>) -> Self {
        Self { vec, initialized: 0 }
    }
}

impl<'a> From<&'a mut Vec<u8>> for Filling<&'a mut Vec<u8>> {
    fn from(vec: &'a mut Vec<u8>) -> Self {
        Self { vec, initialized: 0 }
    }
}

impl<V: BorrowMut<Vec<u8>>> Filling<V> {
    #[inline]
    pub(super) fn get(&self) -> &Vec<u8> {
        self.vec.borrow()
    }

    /// The vector, to change in any way. What was known of its spare capacity is forgotten.
    #[inline]
    pub(super) fn get_mut(&mut self) -> &mut Vec<u8> {
        self.initialized = 0;
        self.vec.borrow_mut()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        let vec = self.vec.borrow_mut();
        self.initialized += vec.len();
        // SAFETY: an empty vector claims nothing. Unlike `clear`, this is known to keep the bytes.
        unsafe { vec.set_len(0) };
    }

    /// Reads once into the spare capacity.
    #[inline]
    pub(super) fn poll_read<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<usize>> {
        let vec = self.vec.borrow_mut();
        // SAFETY: `initialized` is true of the spare capacity, which only this type can have changed.
        let poll =
            unsafe { poll_read_into(reader, cx, vec.spare_capacity_mut(), &mut self.initialized) };
        let count = ready!(poll)?;
        self.initialized -= count;
        // SAFETY: the read filled this many bytes of the spare capacity.
        unsafe { vec.set_len(vec.len() + count) };
        Poll::Ready(Ok(count))
    }
}
