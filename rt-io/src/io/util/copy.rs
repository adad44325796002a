//! Copying one stream into another.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io::{ErrorKind, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rt_task::budget::{self, Wait};

use super::buffered::DEFAULT_CAPACITY;
use super::retry::{poll_uninterrupted, poll_write_some};
use super::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader};

/// A buffer that a read has filled grows to this size, which trades memory for fewer calls.
const MAX_CAPACITY: usize = 32 * 1024;

fn buffered<R: AsyncRead>(reader: R) -> BufReader<R> {
    BufReader::growing(DEFAULT_CAPACITY, MAX_CAPACITY, reader)
}

/// Copies all of `reader` into `writer`, flushes it, and gives the count of bytes.
///
/// It flushes whenever the reader has to wait, goes on reading into its buffer whenever the writer
/// has to, and retries what is interrupted. The buffer starts at 8 KiB, and grows to 32 KiB once it
/// has been full.
///
/// Not cancel-safe: a drop, or an error, loses what is in that buffer. [`copy_buf`] loses nothing.
pub async fn copy<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> Result<u64>
where
    R: AsyncRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let (mut progress, mut reader) = (CopyProgress::default(), buffered(reader));
    poll_fn(|cx| progress.poll_copy(cx, &mut reader, writer, BufReader::poll_read_ahead)).await
}

/// [`copy`], straight from the reader's own buffer.
///
/// Cancel-safe but for the count: whatever was not written is still in the reader.
pub async fn copy_buf<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> Result<u64>
where
    R: AsyncBufRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let mut progress = CopyProgress::default();
    poll_fn(|cx| progress.poll_copy(cx, reader, writer, |_, _| Poll::Pending)).await
}

/// Copies each stream into the other, as a proxy does, and gives the counts of bytes from `a` to `b`
/// and from `b` to `a`.
///
/// When one ends, the other is [shut down](super::AsyncWriteExt::shutdown), and the opposite
/// direction goes on until it ends too. An error in either direction ends both.
///
/// Not cancel-safe: a drop, or an error, loses what is in the buffers, which are as in [`copy`].
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    relay(&mut buffered(a), &mut buffered(b)).await
}

/// [`copy_bidirectional`], with buffers of fixed sizes. Not cancel-safe.
///
/// # Panics
/// If a size is zero.
pub async fn copy_bidirectional_with_sizes<A, B>(
    a: &mut A,
    b: &mut B,
    a_to_b_buf_size: usize,
    b_to_a_buf_size: usize,
) -> Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    assert!(a_to_b_buf_size > 0, "`a_to_b_buf_size` must be greater than 0");
    assert!(b_to_a_buf_size > 0, "`b_to_a_buf_size` must be greater than 0");
    let mut a = BufReader::with_capacity(a_to_b_buf_size, a);
    relay(&mut a, &mut BufReader::with_capacity(b_to_a_buf_size, b)).await
}

async fn relay<A, B>(a: &mut BufReader<A>, b: &mut BufReader<B>) -> Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin,
    B: AsyncRead + AsyncWrite + Unpin,
{
    let (mut there, mut back) = (CopyProgress::default(), CopyProgress::default());
    let mut there_first = true;
    poll_fn(|cx| {
        for is_there in [there_first, !there_first] {
            let _ = if is_there { there.poll_relay(cx, a, b)? } else { back.poll_relay(cx, b, a)? };
            // A direction that spends the whole budget lets the other go first next time.
            if is_there == there_first && !rt_task::coop::has_budget_remaining() {
                there_first = !there_first;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        match (there.stage, back.stage) {
            (CopyStage::ShutDown, CopyStage::ShutDown) => {
                Poll::Ready(Ok((there.copied, back.copied)))
            }
            _ => Poll::Pending,
        }
    })
    .await
}

/// The progress of a copy in one direction.
#[derive(Default)]
struct CopyProgress {
    stage: CopyStage,
    copied: u64,
    unflushed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum CopyStage {
    #[default]
    Copying,
    /// The reader has ended, and is not read again. Its buffer still has bytes.
    Draining,
    Ended,
    Flushed,
    ShutDown,
}

impl CopyProgress {
    /// While the writer waits, `read_ahead` adds to what the reader has buffered.
    fn poll_copy<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        from: &mut R,
        to: &mut W,
        read_ahead: impl Fn(Pin<&mut R>, &mut Context<'_>) -> Poll<Result<usize>>,
    ) -> Poll<Result<u64>>
    where
        R: AsyncBufRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        while self.stage < CopyStage::Ended {
            ready!(budget::poll_op(cx, Wait::Io, |cx| self.poll_chunk(cx, from, to, &read_ahead)))?;
        }
        if self.stage == CopyStage::Ended {
            ready!(Pin::new(to).poll_flush(cx))?;
            self.stage = CopyStage::Flushed;
        }
        Poll::Ready(Ok(self.copied))
    }

    fn poll_chunk<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        from: &mut R,
        to: &mut W,
        read_ahead: impl Fn(Pin<&mut R>, &mut Context<'_>) -> Poll<Result<usize>>,
    ) -> Poll<Result<()>>
    where
        R: AsyncBufRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        match Pin::new(&mut *from).poll_fill_buf(cx) {
            Poll::Ready(Ok([])) => self.stage = CopyStage::Ended,
            Poll::Ready(Ok(bytes)) => {
                let write = poll_write_some(cx, |cx| Pin::new(&mut *to).poll_write(cx, bytes))?;
                let Poll::Ready(count) = write else {
                    if self.stage == CopyStage::Draining {
                        return Poll::Pending;
                    }
                    // The writer's peer may take nothing until it has sent the rest of a request.
                    // The write is tried again after each read, whose error would lose the buffer.
                    if ready!(poll_uninterrupted(cx, |cx| read_ahead(Pin::new(from), cx)))? == 0 {
                        self.stage = CopyStage::Draining;
                    }
                    return Poll::Ready(Ok(()));
                };
                assert!(count <= bytes.len(), "`poll_write` claimed more bytes than it was given");
                if self.stage == CopyStage::Draining && count == bytes.len() {
                    self.stage = CopyStage::Ended;
                }
                Pin::new(from).consume(count);
                self.copied += count as u64;
                self.unflushed = true;
            }
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::Interrupted => {}
            Poll::Ready(Err(error)) => return Poll::Ready(Err(error)),
            Poll::Pending => {
                // The reader may be waiting for an answer to what the writer is holding back.
                if self.unflushed {
                    ready!(Pin::new(to).poll_flush(cx))?;
                    self.unflushed = false;
                }
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_relay<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        from: &mut BufReader<R>,
        to: &mut W,
    ) -> Poll<Result<()>>
    where
        R: AsyncRead + Unpin,
        W: AsyncWrite + Unpin,
    {
        if self.stage < CopyStage::ShutDown {
            ready!(self.poll_copy(cx, from, to, BufReader::poll_read_ahead))?;
            ready!(Pin::new(to).poll_shutdown(cx))?;
            self.stage = CopyStage::ShutDown;
        }
        Poll::Ready(Ok(()))
    }
}
