//! A stream in memory that misbehaves at chosen offsets.
//!
//! Faults are tied to offsets and not to calls, so the sizes of a runtime's own buffers do not show.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Error, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};

use fastrand::Rng;
use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

use crate::io::notes::{Bytes, note};

/// No call moves bytes across the offset of a fault, and each fault happens once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Short,
    Pending,
    Interrupted,
    /// The call moves nothing, which to a reader is an end that more bytes may follow.
    Zero,
    /// An error with a payload.
    Custom,
    Os,
}

pub const HARMLESS: &[Fault] = &[Fault::Short, Fault::Pending, Fault::Interrupted];
pub const ANY: &[Fault] = {
    use Fault::*;
    &[Short, Short, Pending, Pending, Pending, Interrupted, Zero, Custom, Os]
};

/// Clones are the same stream, so that one can be looked at while another is inside a stack.
#[derive(Clone)]
pub struct Scripted(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub bytes: Cursor<Vec<u8>>,
    /// The length at the last flush or shutdown.
    pub flushed: usize,
    pub shutdowns: u32,
    /// How many writes came through `poll_write_vectored`.
    pub vectored_writes: u32,
    /// What the next flushes, shutdowns and seeks meet, from the last to the first.
    pub control_faults: Vec<Fault>,
    faults: BTreeMap<u64, Vec<Fault>>,
    vectored: bool,
    seek: Option<SeekFrom>,
}

impl Scripted {
    /// A stream that holds `bytes`, with faults of these `kinds` at offsets up to `span`.
    pub fn new(rng: &mut Rng, bytes: Vec<u8>, span: usize, kinds: &[Fault]) -> Self {
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for _ in 0..rng.usize(..16) {
            faults.entry(rng.u64(..=span as u64)).or_default().push(*rng.choice(kinds).unwrap());
        }
        let vectored = rng.bool();
        note(format_args!("a stream of {:?}, vectored: {vectored}, {faults:?}", Bytes(&bytes)));
        let state = State { bytes: Cursor::new(bytes), faults, vectored, ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn contents(&self) -> Bytes<Vec<u8>> {
        Bytes(self.state().bytes.get_ref().clone())
    }
}

impl Fault {
    /// Gives whether the call may move bytes.
    fn strike(self, cx: &Context<'_>) -> Poll<io::Result<bool>> {
        Poll::Ready(match self {
            Self::Short => Ok(true),
            Self::Zero => Ok(false),
            Self::Interrupted => Err(ErrorKind::Interrupted.into()),
            Self::Custom => Err(Error::new(ErrorKind::TimedOut, "scripted")),
            Self::Os => Err(Error::from_raw_os_error(libc::ENOSPC)),
            Self::Pending => {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        })
    }
}

impl State {
    /// How many of `wanted` bytes this call may move.
    fn allow(&mut self, cx: &Context<'_>, wanted: usize) -> Poll<io::Result<usize>> {
        let at = self.bytes.position();
        while let Some(fault) = self.faults.get_mut(&at).and_then(Vec::pop) {
            if !ready!(fault.strike(cx))? {
                return Poll::Ready(Ok(0));
            }
        }
        let next = self.faults.range(at + 1..).next();
        Poll::Ready(Ok(next.map_or(wanted, |(next, _)| wanted.min((next - at) as usize))))
    }

    fn control(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.control_faults.pop().unwrap_or(Fault::Short).strike(cx).map_ok(drop)
    }
}

impl AsyncRead for Scripted {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.state();
        let most = ready!(state.allow(cx, buf.remaining()))?;
        let count = state.bytes.read(buf.initialize_unfilled_to(most))?;
        buf.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Scripted {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.state();
        let most = ready!(state.allow(cx, buf.len()))?;
        Poll::Ready(state.bytes.write(&buf[..most]))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let vectored = self.is_write_vectored();
        self.state().vectored_writes += u32::from(vectored);
        let bufs = bufs.iter().filter(|buf| !buf.is_empty());
        let taken = bufs.take(if vectored { usize::MAX } else { 1 });
        self.poll_write(cx, &taken.flat_map(|buf| buf.to_vec()).collect::<Vec<_>>())
    }

    fn is_write_vectored(&self) -> bool {
        self.state().vectored
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.state();
        ready!(state.control(cx))?;
        state.flushed = state.bytes.get_ref().len();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.as_mut().poll_flush(cx).map_ok(|()| self.state().shutdowns += 1)
    }
}

impl AsyncSeek for Scripted {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        assert!(self.state().seek.replace(position).is_none(), "two seeks at once");
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let mut state = self.state();
        let Some(position) = state.seek else { return Poll::Ready(Ok(state.bytes.position())) };
        let allowed = ready!(state.control(cx));
        state.seek = None;
        Poll::Ready(allowed.and_then(|()| state.bytes.seek(position)))
    }
}
