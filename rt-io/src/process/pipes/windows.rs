//! Our end of a pipe to a child, which is used on the blocking pool, as a file is.
//!
//! A reactor could watch it only by reading ahead and by tying the handle to its completion port for
//! good. It could then never be passed on to another child.

use std::io::{Error, ErrorKind, IoSlice, Result};
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::fs::File;
use crate::io::{AsyncRead, AsyncWrite, ReadBuf};

pub(super) type Receiver = ChildPipe;
pub(super) type Sender = ChildPipe;

/// `None` once it is shut down.
#[derive(Debug)]
pub(super) struct ChildPipe(Option<File>);

// Nothing that takes `&self` changes it.
impl std::panic::RefUnwindSafe for ChildPipe {}

impl ChildPipe {
    pub(super) fn from_stream(stream: impl Into<OwnedHandle>) -> Result<Self> {
        Ok(Self(Some(stream.into().into())))
    }

    pub(super) fn from_pipe(stream: impl Into<OwnedHandle>) -> Result<Self> {
        Self::from_stream(stream)
    }

    /// A read in flight is cancelled. A write in flight goes on.
    pub(super) fn into_stream(self) -> Result<OwnedHandle> {
        match self.0.ok_or_else(closed)?.try_into_std() {
            Ok(file) => Ok(file.into()),
            Err(busy) => busy.as_handle().try_clone_to_owned(),
        }
    }

    fn file(self: Pin<&mut Self>) -> Result<Pin<&mut File>> {
        self.get_mut().0.as_mut().map(Pin::new).ok_or_else(closed)
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::BrokenPipe, "`shutdown` has closed this pipe")
}

impl_as_file!(ChildPipe, |pipe| pipe
    .0
    .as_ref()
    .expect("`shutdown` has closed this pipe, so it has no handle"));

impl AsyncRead for ChildPipe {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        self.file()?.poll_read(cx, buf)
    }
}

impl AsyncWrite for ChildPipe {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
        self.file()?.poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        self.file()?.poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.file().map_or(Poll::Ready(Ok(())), |file| file.poll_flush(cx))
    }

    /// The last write goes on, and the pipe closes after it. To wait for that would hang a caller that
    /// has yet to read what the child is stuck writing.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let flushed = self.as_mut().poll_flush(cx);
        self.0 = None;
        if flushed.is_ready() { flushed } else { Poll::Ready(Ok(())) }
    }
}
