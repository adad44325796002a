//! The two ends of a stream, for each kind of descriptor.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::{self, MaybeUninit};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use rt_core::Handle;
use rt_core::driver::Source as _;
use rt_io::io::{AsyncRead, AsyncWrite, ReadBuf};
use rt_io::net::{TcpStream, tcp};

use super::blocking::BlockingFile;
use super::sys;
use crate::boundary::error::{Result, os_error};
use crate::sys::number_of;

pub(super) enum ReadEnd {
    Tcp(tcp::OwnedReadHalf),
    #[cfg_attr(windows, expect(dead_code))]
    Local(sys::LocalReader),
    BlockingFile(Arc<BlockingFile>),
    /// The stream is only for writing.
    None,
}

pub(super) enum WriteEnd {
    Tcp(tcp::OwnedWriteHalf),
    #[cfg_attr(windows, expect(dead_code))]
    Local(sys::LocalWriter),
    BlockingFile(Arc<BlockingFile>),
    /// With the `errno` that a write gives.
    None(c_int),
}

/// `fd` is open for as long as the source is, or with no source the sink.
pub(crate) struct Ends {
    pub(super) fd: c_int,
    pub(super) source: ReadEnd,
    pub(super) sink: WriteEnd,
}

impl Ends {
    pub(super) fn tcp(stream: TcpStream) -> Self {
        let (fd, (source, sink)) = (stream.raw_source() as c_int, stream.into_split());
        Self { fd, source: ReadEnd::Tcp(source), sink: WriteEnd::Tcp(sink) }
    }

    pub(super) fn blocking(runtime: &Handle, file: File) -> Self {
        let (fd, blocking) = (number_of(&file), BlockingFile::new(runtime, file));
        Self {
            fd,
            source: ReadEnd::BlockingFile(Arc::clone(&blocking)),
            sink: WriteEnd::BlockingFile(blocking),
        }
    }
}

#[inline]
pub(super) fn write_to(
    end: &mut (impl AsyncWrite + Unpin),
    cx: &mut Context<'_>,
    slices: &[IoSlice<'_>],
) -> Poll<io::Result<usize>> {
    match slices {
        [bytes] => Pin::new(end).poll_write(cx, bytes),
        _ => Pin::new(end).poll_write_vectored(cx, slices),
    }
}

impl ReadEnd {
    /// Shows `take` the bytes that it has put at the start of `buffer`. At the end there are none.
    #[inline]
    pub(super) fn poll_read<R>(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [MaybeUninit<u8>],
        take: impl FnOnce(&[u8]) -> R,
    ) -> Poll<Result<R>> {
        let buffer = &mut ReadBuf::uninit(buffer);
        ready!(match self {
            Self::Tcp(half) => Pin::new(half).poll_read(cx, buffer),
            Self::Local(end) => end.poll_read(cx, buffer),
            Self::BlockingFile(blocking) => blocking.poll(|file| file.poll_read(cx, buffer)),
            Self::None => return Poll::Ready(Err(os_error(libc::EBADF))),
        })?;
        Poll::Ready(Ok(take(buffer.filled())))
    }
}

impl WriteEnd {
    #[inline]
    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let written = ready!(match self {
            Self::Tcp(half) => write_to(half, cx, slices),
            Self::Local(end) => end.poll_write(cx, slices),
            Self::BlockingFile(blocking) =>
                blocking.poll(|file| write_to(file.get_mut(), cx, slices)),
            Self::None(code) => return Poll::Ready(Err(os_error(*code))),
        })?;
        // A device that takes nothing would be asked for ever.
        Poll::Ready(if written == 0 { Err(os_error(libc::EIO)) } else { Ok(written) })
    }

    /// Waits until the system has all that was written. Only a file holds any back.
    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let Self::BlockingFile(blocking) = self else { return Poll::Ready(Ok(())) };
        blocking.poll(|file| file.poll_flush(cx)).map_err(Into::into)
    }

    /// Tells the reader that no more will come.
    pub(super) fn shut_down(&mut self) -> Result<()> {
        let cx = &mut Context::from_waker(Waker::noop());
        // Neither of these has to wait. For the other kinds it is enough to drop the end.
        _ = match self {
            Self::Tcp(half) => Pin::new(half).poll_shutdown(cx)?,
            Self::Local(end) => end.poll_shutdown(cx)?,
            _ => Poll::Ready(()),
        };
        self.release();
        Ok(())
    }

    /// Drops the end with no `shutdown`. A plain drop of a socket's half makes that call, which
    /// would also end writing for any duplicate of the descriptor.
    pub(super) fn release(&mut self) {
        match mem::replace(self, Self::None(libc::EPIPE)) {
            Self::Tcp(half) => half.forget(),
            Self::Local(end) => end.forget(),
            _ => {}
        }
    }
}
