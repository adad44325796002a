//! The two ends of a stream, for each kind of descriptor.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, IoSlice};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use rt_core::Handle;
use rt_io::io::{AsyncRead, AsyncWrite, ReadBuf};
use rt_io::net::unix::pipe;
use rt_io::net::{TcpStream, UnixStream, tcp, unix};
use socket2::Socket;

use super::disk::Disk;
use super::sys::{self, os_error};
use crate::api::runtime::inside;
use crate::boundary::Result;

pub(super) enum Source {
    Tcp(tcp::OwnedReadHalf),
    Unix(unix::OwnedReadHalf),
    Pipe(pipe::Receiver),
    Disk(Arc<Disk>),
    /// The stream is only for writing.
    None,
}

pub(super) enum Sink {
    Tcp(tcp::OwnedWriteHalf),
    Unix(unix::OwnedWriteHalf),
    Pipe(pipe::Sender),
    Disk(Arc<Disk>),
    /// With the `errno` that a write gives.
    None(c_int),
}

/// `fd` is open for as long as the source is, or with no source the sink.
pub(super) struct Ends {
    pub(super) fd: RawFd,
    pub(super) source: Source,
    pub(super) sink: Sink,
}

impl Ends {
    pub(super) fn tcp(stream: TcpStream) -> Self {
        let (fd, (source, sink)) = (stream.as_raw_fd(), stream.into_split());
        Self { fd, source: Source::Tcp(source), sink: Sink::Tcp(sink) }
    }

    pub(super) fn unix(stream: UnixStream) -> Self {
        let (fd, (source, sink)) = (stream.as_raw_fd(), stream.into_split());
        Self { fd, source: Source::Unix(source), sink: Sink::Unix(sink) }
    }

    pub(super) fn disk(runtime: &Handle, fd: OwnedFd) -> Self {
        let (fd, disk) = (fd.as_raw_fd(), Disk::new(runtime, fd));
        Self { fd, source: Source::Disk(Arc::clone(&disk)), sink: Sink::Disk(disk) }
    }

    /// Whether calls on `fd` are left to the pool. A terminal's mode is shared with the shell and with
    /// the other standard streams, so only its owner may make it non-blocking.
    pub(super) fn needs_pool(fd: RawFd) -> io::Result<bool> {
        let blocks = sys::status_flags(fd)? & libc::O_NONBLOCK == 0;
        let kind = sys::lend(fd, std::fs::File::metadata)?.file_type();
        let is_storage = kind.is_file() || kind.is_block_device() || kind.is_dir();
        Ok(is_storage || blocks && !kind.is_socket() && !kind.is_fifo())
    }

    /// For a descriptor that does not [need the pool](Self::needs_pool).
    pub(super) fn polled(runtime: &Handle, fd: OwnedFd) -> Result<Self> {
        let socket = Socket::from(fd);
        Ok(inside(runtime, || match socket.local_addr() {
            Ok(address) if address.is_unix() => UnixStream::from_std(socket.into()).map(Self::unix),
            Ok(_) => TcpStream::from_std(socket.into()).map(Self::tcp),
            Err(_) => Self::pipe(socket.into()),
        })?)
    }

    fn pipe(owned: OwnedFd) -> io::Result<Self> {
        let fd = owned.as_raw_fd();
        let source = |fd| pipe::Receiver::from_owned_fd_unchecked(fd).map(Source::Pipe);
        let sink = |fd| pipe::Sender::from_owned_fd_unchecked(fd).map(Sink::Pipe);
        Ok(match sys::status_flags(fd)? & libc::O_ACCMODE {
            libc::O_RDONLY => Self { fd, source: source(owned)?, sink: Sink::None(libc::EBADF) },
            libc::O_WRONLY => Self { fd, source: Source::None, sink: sink(owned)? },
            _ => Self { fd, sink: sink(owned.try_clone()?)?, source: source(owned)? },
        })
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
            Self::Unix(half) => Pin::new(half).poll_read(cx, buffer),
            Self::Pipe(end) => Pin::new(end).poll_read(cx, buffer),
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
        let mut write = |end: &mut (dyn AsyncWrite + Unpin)| match slices {
            [bytes] => Pin::new(end).poll_write(cx, bytes),
            _ => Pin::new(end).poll_write_vectored(cx, slices),
        };
        let written = ready!(match self {
            Self::Tcp(half) => write(half),
            Self::Unix(half) => write(half),
            Self::Pipe(end) => sys::without_sigpipe(|| write(end)),
            Self::Disk(disk) => disk.poll(|file| write(file.get_mut())),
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
            Self::Unix(half) => Pin::new(half).poll_shutdown(cx)?,
            _ => Poll::Ready(()),
        };
        self.release();
        Ok(())
    }

    /// Only lets go. Dropping a socket's half would also end writing for any duplicate of it.
    pub(super) fn release(&mut self) {
        match mem::replace(self, Self::None(libc::EPIPE)) {
            Self::Tcp(half) => half.forget(),
            Self::Unix(half) => half.forget(),
            _ => {}
        }
    }
}
