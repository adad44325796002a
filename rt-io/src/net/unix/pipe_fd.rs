//! The descriptor inside a pipe's end. A child's stream, or an unchecked one, may be of any kind.

#![forbid(unsafe_code)]

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use bytes::BufMut;

use crate::net::socket;
use crate::net::stream::StreamCalls;
use crate::sys::net as sys;

#[derive(Debug)]
pub(in crate::net) struct PipeFd {
    /// `None` once it is closed.
    file: Option<File>,
    /// A write to a socket must not raise `SIGPIPE`.
    is_socket: bool,
}

impl PipeFd {
    /// Makes `file` non-blocking.
    pub(super) fn new(file: File, is_socket: bool) -> io::Result<Self> {
        sys::set_nonblocking(&file, true)?;
        Ok(Self { file: Some(file), is_socket })
    }

    #[inline]
    #[track_caller]
    fn file(&self) -> &File {
        self.file.as_ref().expect("`shutdown` has closed this pipe, so it has no descriptor")
    }

    pub(super) fn close(&mut self) -> io::Result<()> {
        match self.file.take() {
            // Another descriptor may go on reading from it, so closing would not tell the peer.
            Some(file) if self.is_socket => socket::end_writing(&file),
            _ => Ok(()),
        }
    }

    pub(super) fn into_fd(self, nonblocking: bool) -> io::Result<OwnedFd> {
        let closed =
            || io::Error::new(io::ErrorKind::BrokenPipe, "`shutdown` has closed this pipe");
        let file = self.file.ok_or_else(closed)?;
        sys::set_nonblocking(&file, nonblocking)?;
        Ok(file.into())
    }
}

impl StreamCalls for PipeFd {
    #[inline]
    fn receive(&self, buf: impl BufMut) -> io::Result<(usize, bool)> {
        Ok((sys::read(self, buf)?, false))
    }

    #[inline]
    fn send(&self, buf: &[u8]) -> io::Result<usize> {
        if self.is_socket { socket::send(self, buf) } else { self.file().write(buf) }
    }

    #[inline]
    fn send_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        if self.is_socket {
            socket::send_vectored(self, bufs)
        } else {
            self.file().write_vectored(bufs)
        }
    }
}

impl Read for &PipeFd {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.file().read(buf)
    }

    fn read_vectored(&mut self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.file().read_vectored(bufs)
    }
}

impl AsFd for PipeFd {
    #[inline]
    #[track_caller]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file().as_fd()
    }
}

impl AsRawFd for PipeFd {
    #[inline]
    #[track_caller]
    fn as_raw_fd(&self) -> RawFd {
        self.file().as_raw_fd()
    }
}
