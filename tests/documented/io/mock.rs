//! A stream that follows a script, and ways to poll by hand.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io::{ErrorKind, IoSlice, Result, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker, ready};

use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pub use self::Step::*;

/// What one call meets.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// A read gives these bytes, and keeps for the next what does not fit.
    Give(&'static [u8]),
    /// A write takes up to this many bytes, or a seek ends at this offset. Other calls succeed.
    Allow(usize),
    /// `Pending`, with a wake.
    Wait,
    Fail(ErrorKind),
}

pub const END: Step = Give(b"");
pub const INTERRUPT: Step = Fail(ErrorKind::Interrupted);
pub const BREAK: Step = Fail(ErrorKind::TimedOut);

/// Once its steps are used up, it is at its end and takes every write.
#[derive(Debug, Default)]
pub struct Mock {
    pub steps: VecDeque<Step>,
    pub written: Vec<u8>,
    pub calls: Vec<String>,
    pub vectored: bool,
    seeking: bool,
}

pub fn mock<const N: usize>(steps: [Step; N]) -> Mock {
    Mock { steps: steps.into(), ..Mock::default() }
}

impl Mock {
    pub fn vectored(self) -> Self {
        Self { vectored: true, ..self }
    }

    fn next(&mut self, cx: &Context<'_>, call: String) -> Poll<Result<Step>> {
        self.calls.push(call);
        match self.steps.pop_front().unwrap_or(Allow(usize::MAX)) {
            Wait => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            Fail(kind) => Poll::Ready(Err(std::io::Error::new(kind, "scripted"))),
            step => Poll::Ready(Ok(step)),
        }
    }

    fn accept(&mut self, cx: &Context<'_>, call: String, bytes: &[u8]) -> Poll<Result<usize>> {
        let Allow(most) = ready!(self.next(cx, call))? else { panic!("a read was due") };
        self.written.extend(bytes.iter().take(most));
        Poll::Ready(Ok(most.min(bytes.len())))
    }
}

impl AsyncRead for Mock {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        if let Give(bytes) = ready!(self.next(cx, format!("read {}", buf.remaining())))? {
            let (now, later) = bytes.split_at(bytes.len().min(buf.remaining()));
            buf.put_slice(now);
            if !later.is_empty() {
                self.steps.push_front(Give(later));
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Mock {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<Result<usize>> {
        self.accept(cx, format!("write {}", buf.escape_ascii()), buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let bufs: Vec<&[u8]> = bufs.iter().map(|buf| &**buf).collect();
        self.accept(cx, format!("writev {}", bufs.join(&b'|').escape_ascii()), &bufs.concat())
    }

    fn is_write_vectored(&self) -> bool {
        self.vectored
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.next(cx, "flush".into()).map_ok(drop)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.next(cx, "shutdown".into()).map_ok(drop)
    }
}

impl AsyncSeek for Mock {
    fn start_seek(mut self: Pin<&mut Self>, position: SeekFrom) -> Result<()> {
        assert!(!std::mem::replace(&mut self.seeking, true), "two seeks at once");
        self.calls.push(format!("seek {position:?}"));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<u64>> {
        if !self.seeking {
            return Poll::Ready(Ok(0));
        }
        let step = ready!(self.next(cx, "complete".into()));
        self.seeking = false;
        let Allow(offset) = step? else { panic!("a read was due") };
        Poll::Ready(Ok(offset as u64))
    }
}

/// Polls `future` once, and drops it.
pub fn waits(future: impl Future) -> bool {
    std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[track_caller]
pub fn kind<T: Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// Checks that the error of [`BREAK`] came through as it was.
#[track_caller]
pub fn assert_broke<T: Debug>(result: Result<T>) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::TimedOut, "scripted"));
}

/// A waker that remembers a wake.
#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    /// Polls `future`, which must be pending, and drops it.
    #[track_caller]
    pub fn left_with(future: impl Future) -> Arc<Self> {
        let flag = Arc::new(Self::default());
        let waker = Waker::from(flag.clone());
        assert!(std::pin::pin!(future).poll(&mut Context::from_waker(&waker)).is_pending());
        flag
    }

    pub fn is_woken(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
