//! Streams with nothing behind them. They are always ready, so only the budget makes them yield.

#![forbid(unsafe_code)]

use std::io::{IoSlice, Result, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use rt_task::budget::{self, Wait};

use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

#[inline]
fn at_once<T>(cx: &mut Context<'_>, operation: impl FnOnce() -> T) -> Poll<Result<T>> {
    budget::poll_op(cx, Wait::Io, |_| Poll::Ready(Ok(operation())))
}

/// A stream that is always at its end, and discards what is written to it.
pub fn empty() -> Empty {
    Empty(())
}

/// A writer that discards everything.
pub fn sink() -> Sink {
    Sink(())
}

/// A reader that gives `byte` for ever.
pub fn repeat(byte: u8) -> Repeat {
    Repeat(byte)
}

/// The stream of [`empty`].
#[derive(Debug)]
pub struct Empty(());

/// The writer of [`sink`].
#[derive(Debug)]
pub struct Sink(());

/// The reader of [`repeat`].
#[derive(Debug)]
pub struct Repeat(u8);

impl AsyncRead for Repeat {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        at_once(cx, || buf.put_bytes(self.0, buf.remaining()))
    }
}

impl AsyncRead for Empty {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        at_once(cx, || ())
    }
}

impl AsyncBufRead for Empty {
    #[inline]
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<&[u8]>> {
        at_once(cx, || &[][..])
    }

    fn consume(self: Pin<&mut Self>, _: usize) {}
}

impl AsyncSeek for Empty {
    fn start_seek(self: Pin<&mut Self>, _: SeekFrom) -> Result<()> {
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        at_once(cx, || 0)
    }
}

macro_rules! discard_writes {
    ($($writer:ty),*) => {$(
        impl AsyncWrite for $writer {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                at_once(cx, || buf.len())
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<Result<usize>> {
                at_once(cx, || bufs.iter().map(|buf| buf.len()).sum())
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                at_once(cx, || ())
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                at_once(cx, || ())
            }
        }
    )*};
}

discard_writes!(Empty, Sink);
