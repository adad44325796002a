//! The system calls that fill a buffer, which need not be initialized first.

use std::ffi::c_int;
use std::io;

use bytes::BufMut;
use socket2::{SockAddr, SockRef};

use crate::sys::fill;
use crate::sys::net::{AsSocket, PEEK};

/// Whether a message is left in the socket's queue.
#[derive(Clone, Copy)]
pub(super) enum RecvMode {
    Take,
    Peek,
}

impl RecvMode {
    #[inline]
    fn flags(self) -> c_int {
        match self {
            Self::Take => 0,
            Self::Peek => PEEK,
        }
    }
}

/// `recv(2)`.
#[inline]
pub(super) fn recv(socket: &impl AsSocket, buf: impl BufMut, mode: RecvMode) -> io::Result<usize> {
    let socket = SockRef::from(socket);
    // SAFETY: without `MSG_TRUNC`, the call returns how much it wrote.
    Ok(unsafe { fill(buf, |chunk| Ok((socket.recv_with_flags(chunk, mode.flags())?, ()))) }?.0)
}

/// `recvfrom(2)`.
#[inline]
pub(super) fn recv_from(
    socket: &impl AsSocket,
    buf: impl BufMut,
    mode: RecvMode,
) -> io::Result<(usize, SockAddr)> {
    // SAFETY: without `MSG_TRUNC`, the call returns how much it wrote.
    unsafe { fill(buf, |chunk| SockRef::from(socket).recv_from_with_flags(chunk, mode.flags())) }
}
