//! The system calls that fill a buffer, which need not be initialized first.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};

use bytes::BufMut;
use libc::c_int;
use socket2::{SockAddr, SockRef};

/// Lends `call` the next free chunk of `buf`, and appends as many bytes as it returns.
///
/// # Safety
/// `call` must initialize that many bytes at the front of the chunk, and uninitialize none.
#[inline]
unsafe fn fill<R>(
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

#[inline]
fn count(returned: isize) -> io::Result<usize> {
    usize::try_from(returned).map_err(|_| io::Error::last_os_error())
}

/// `read(2)`.
#[inline]
pub(super) fn read(fd: &impl AsFd, buf: impl BufMut) -> io::Result<usize> {
    let fd = fd.as_fd().as_raw_fd();
    // SAFETY: the call writes within the chunk, and returns how much.
    let filled = unsafe {
        fill(buf, |chunk| Ok((count(libc::read(fd, chunk.as_mut_ptr().cast(), chunk.len()))?, ())))
    };
    Ok(filled?.0)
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
            Self::Peek => libc::MSG_PEEK,
        }
    }
}

/// `recv(2)`.
#[inline]
pub(super) fn recv(socket: &impl AsFd, buf: impl BufMut, mode: Mode) -> io::Result<usize> {
    let socket = SockRef::from(socket);
    // SAFETY: without `MSG_TRUNC`, the call returns how much it wrote.
    Ok(unsafe { fill(buf, |chunk| Ok((socket.recv_with_flags(chunk, mode.flags())?, ()))) }?.0)
}

/// `recvfrom(2)`.
#[inline]
pub(super) fn recv_from(
    socket: &impl AsFd,
    buf: impl BufMut,
    mode: Mode,
) -> io::Result<(usize, SockAddr)> {
    // SAFETY: without `MSG_TRUNC`, the call returns how much it wrote.
    unsafe { fill(buf, |chunk| SockRef::from(socket).recv_from_with_flags(chunk, mode.flags())) }
}

/// `recvmsg(2)`. Also returns whether the bytes came with a control message, which is discarded.
#[inline]
pub(super) fn recv_noting_control(
    socket: &impl AsFd,
    buf: impl BufMut,
) -> io::Result<(usize, bool)> {
    let fd = socket.as_fd().as_raw_fd();
    // SAFETY: all zeroes is a valid `msghdr`. Its one slice is the chunk, and the call returns how
    // much of that it wrote.
    unsafe {
        fill(buf, |chunk| {
            let mut slice =
                libc::iovec { iov_base: chunk.as_mut_ptr().cast(), iov_len: chunk.len() };
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&raw mut slice, 1);
            let count = count(libc::recvmsg(fd, &raw mut message, 0))?;
            Ok((count, message.msg_flags & libc::MSG_CTRUNC != 0))
        })
    }
}
