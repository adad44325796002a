//! The system calls that fill a buffer, which need not be initialized first.

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;

use bytes::BufMut;
use socket2::{SockAddr, SockRef};

use crate::sys::net::{AsSocket, PEEK};

/// Lends `call` the next free chunk of `buf`, and appends as many bytes as it returns.
///
/// # Safety
/// `call` must initialize that many bytes at the front of the chunk, and uninitialize none.
#[inline]
pub(crate) unsafe fn fill<R>(
    mut buf: impl BufMut,
    call: impl FnOnce(&mut [MaybeUninit<u8>]) -> io::Result<(usize, R)>,
) -> io::Result<(usize, R)> {
    // SAFETY: the caller's promise.
    unsafe {
        let (count, rest) = call(buf.chunk_mut().as_uninit_slice_mut())?;
        buf.advance_mut(count);
        Ok((count, rest))
    }
}

/// Whether a message is left in the socket's queue.
#[derive(Clone, Copy)]
pub(super) enum Mode {
    Take,
    Peek,
}

impl Mode {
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
pub(super) fn recv(socket: &impl AsSocket, buf: impl BufMut, mode: Mode) -> io::Result<usize> {
    let socket = SockRef::from(socket);
    // SAFETY: without `MSG_TRUNC`, the call returns how much it wrote.
    Ok(unsafe { fill(buf, |chunk| Ok((socket.recv_with_flags(chunk, mode.flags())?, ()))) }?.0)
}

/// `recvfrom(2)`.
#[inline]
pub(super) fn recv_from(
    socket: &impl AsSocket,
    buf: impl BufMut,
    mode: Mode,
) -> io::Result<(usize, SockAddr)> {
    // SAFETY: without `MSG_TRUNC`, the call returns how much it wrote.
    unsafe { fill(buf, |chunk| SockRef::from(socket).recv_from_with_flags(chunk, mode.flags())) }
}
