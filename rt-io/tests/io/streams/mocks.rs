//! Streams that misbehave on purpose.

use std::collections::VecDeque;
use std::io::{self, Cursor, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use fastrand::Rng;
use rt_io::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pub fn random_bytes(rng: &mut Rng, max_len: usize) -> Vec<u8> {
    (0..rng.usize(..=max_len)).map(|_| b"ab\r\n"[rng.usize(..4)]).collect()
}

pub fn random_seek(rng: &mut Rng) -> SeekFrom {
    match rng.u8(..10) {
        0 => SeekFrom::Current(i64::MIN),
        1..4 => SeekFrom::Start(rng.u64(..200)),
        4..6 => SeekFrom::End(rng.i64(-200..10)),
        _ => SeekFrom::Current(rng.i64(-40..40)),
    }
}

/// Bytes in memory that make every other call wait, and move only a few at a time.
pub struct Fitful {
    pub bytes: Cursor<Vec<u8>>,
    pub vectored: bool,
    /// How many bytes there were at the last flush.
    pub flushed: usize,
    rng: Rng,
    waited: bool,
    seek: Option<SeekFrom>,
}

impl Fitful {
    pub fn new(seed: u64, bytes: impl Into<Vec<u8>>) -> Self {
        let (bytes, rng) = (Cursor::new(bytes.into()), Rng::with_seed(seed));
        Self { bytes, vectored: seed.is_multiple_of(2), flushed: 0, rng, waited: false, seek: None }
    }

    /// The most bytes that this call may move.
    fn turn(&mut self, cx: &Context<'_>) -> Poll<usize> {
        self.waited = !self.waited;
        if self.waited {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(self.rng.usize(1..20))
    }
}

impl AsyncRead for Fitful {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let most = ready!(self.turn(cx)).min(buf.remaining());
        let count = self.bytes.read(buf.initialize_unfilled_to(most))?;
        buf.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Fitful {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.turn(cx).map(|most| self.bytes.write(&buf[..most.min(buf.len())]))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let taken =
            bufs.iter().filter(|buf| !buf.is_empty()).take(if self.vectored { 99 } else { 1 });
        self.poll_write(cx, &taken.flat_map(|buf| buf.to_vec()).collect::<Vec<_>>())
    }

    fn is_write_vectored(&self) -> bool {
        self.vectored
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.turn(cx));
        self.flushed = self.bytes.get_ref().len();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for Fitful {
    fn start_seek(mut self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        assert!(self.seek.replace(position).is_none(), "two seeks at once");
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        ready!(self.turn(cx));
        let position = self.seek.take().unwrap_or(SeekFrom::Current(0));
        Poll::Ready(self.bytes.seek(position))
    }
}

/// Each step is what one read gives, or what one write must start with and takes. Then it has ended.
pub struct Script(VecDeque<Result<&'static [u8], ErrorKind>>);

pub fn script<const N: usize>(steps: [Result<&'static [u8], ErrorKind>; N]) -> Script {
    Script(steps.into())
}

impl AsyncRead for Script {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        buf.put_slice(self.0.pop_front().unwrap_or(Ok(b""))?);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Script {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let expected = self.0.pop_front().unwrap_or(Ok(b""))?;
        assert!(buf.starts_with(expected));
        Poll::Ready(Ok(expected.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

/// A reader that is a closure.
pub struct ReadWith<F>(pub F);

impl<F: FnMut(&mut ReadBuf<'_>) -> io::Result<()> + Unpin> AsyncRead for ReadWith<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready((self.0)(buf))
    }
}
