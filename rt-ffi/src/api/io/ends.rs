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

use super::disk::Disk;
use super::sys;
use crate::boundary::{Result, os_error};
use crate::sys::number_of;

pub(super) enum Source {
    Tcp(tcp::OwnedReadHalf),
    #[cfg_attr(windows, expect(dead_code))]
    Local(sys::Reader),
    Disk(Arc<Disk>),
    /// The stream is only for writing.
    None,
}

pub(super) enum Sink {
    Tcp(tcp::OwnedWriteHalf),
    #[cfg_attr(windows, expect(dead_code))]
    Local(sys::Writer),
    Disk(Arc<Disk>),
    /// With the `errno` that a write gives.
    None(c_int),
}

/// `fd` is open for as long as the source is, or with no source the sink.
pub(crate) struct Ends {
    pub(super) fd: c_int,
    pub(super) source: Source,
    pub(super) sink: Sink,
}

impl Ends {
    pub(super) fn tcp(stream: TcpStream) -> Self {
        let (fd, (source, sink)) = (stream.raw_source() as c_int, stream.into_split());
        Self { fd, source: Source::Tcp(source), sink: Sink::Tcp(sink) }
    }

    pub(super) fn disk(runtime: &Handle, file: File) -> Self {
        let (fd, disk) = (number_of(&file), Disk::new(runtime, file));
        Self { fd, source: Source::Disk(Arc::clone(&disk)), sink: Sink::Disk(disk) }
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

impl Source {
    /// Shows `take` the bytes that it has put at the start of `room`. At the end there are none.
    #[inline]
    pub(super) fn poll_read<R>(
        &mut self,
        cx: &mut Context<'_>,
        room: &mut [MaybeUninit<u8>],
        take: impl FnOnce(&[u8]) -> R,
    ) -> Poll<Result<R>> {
        let buffer = &mut ReadBuf::uninit(room);
        ready!(match self {
            Self::Tcp(half) => Pin::new(half).poll_read(cx, buffer),
            Self::Local(end) => end.poll_read(cx, buffer),
            Self::Disk(disk) => disk.poll(|file| file.poll_read(cx, buffer)),
            Self::None => return Poll::Ready(Err(os_error(libc::EBADF))),
        })?;
        Poll::Ready(Ok(take(buffer.filled())))
    }
}

impl Sink {
    #[inline]
    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let written = ready!(match self {
            Self::Tcp(half) => write_to(half, cx, slices),
            Self::Local(end) => end.poll_write(cx, slices),
            Self::Disk(disk) => disk.poll(|file| write_to(file.get_mut(), cx, slices)),
            Self::None(code) => return Poll::Ready(Err(os_error(*code))),
        })?;
        // A device that takes nothing would be asked for ever.
        Poll::Ready(if written == 0 { Err(os_error(libc::EIO)) } else { Ok(written) })
    }

    /// Waits until the system has all that was written. Only a file holds any back.
    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let Self::Disk(disk) = self else { return Poll::Ready(Ok(())) };
        disk.poll(|file| file.poll_flush(cx)).map_err(Into::into)
    }

    /// Tells the reader that no more will come.
    pub(super) fn shut_down(&mut self) -> Result<()> {
        let cx = &mut Context::from_waker(Waker::noop());
        // Neither has to wait, and for the other kinds it is enough to let go.
        _ = match self {
            Self::Tcp(half) => Pin::new(half).poll_shutdown(cx)?,
            Self::Local(end) => end.poll_shutdown(cx)?,
            _ => Poll::Ready(()),
        };
        self.release();
        Ok(())
    }

    /// Only lets go. Dropping a socket's half would also end writing for any duplicate of it.
    pub(super) fn release(&mut self) {
        match mem::replace(self, Self::None(libc::EPIPE)) {
            Self::Tcp(half) => half.forget(),
            Self::Local(end) => end.forget(),
            _ => {}
        }
    }
}
