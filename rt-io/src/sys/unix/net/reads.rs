//! The reads that only Unix has, into buffers that need not be initialized first.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use bytes::BufMut;

use crate::sys::fill;

/// How much of `len` to ask for. macOS and FreeBSD refuse a read of more than `i32::MAX` bytes.
#[inline]
fn limited(len: usize) -> usize {
    if cfg!(target_os = "linux") { len } else { len.min(i32::MAX as usize) }
}

#[inline]
fn count(returned: isize) -> io::Result<usize> {
    usize::try_from(returned).map_err(|_| io::Error::last_os_error())
}

/// `read(2)`.
#[inline]
pub(crate) fn read(fd: &impl AsFd, buf: impl BufMut) -> io::Result<usize> {
    let fd = fd.as_fd().as_raw_fd();
    // SAFETY: the call writes within the chunk, and returns how much.
    let filled = unsafe {
        fill(buf, |chunk| {
            Ok((count(libc::read(fd, chunk.as_mut_ptr().cast(), limited(chunk.len())))?, ()))
        })
    };
    Ok(filled?.0)
}

/// `recvmsg(2)`. Also returns whether the bytes came with a control message, which is discarded.
#[inline]
pub(crate) fn recv_noting_control(
    socket: &impl AsFd,
    buf: impl BufMut,
) -> io::Result<(usize, bool)> {
    let fd = socket.as_fd().as_raw_fd();
    // SAFETY: all zeroes is a valid `msghdr`. Its one slice is the chunk, and the call returns how
    // much of that it wrote.
    unsafe {
        fill(buf, |chunk| {
            let mut slice =
                libc::iovec { iov_base: chunk.as_mut_ptr().cast(), iov_len: limited(chunk.len()) };
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&raw mut slice, 1);
            let count = count(libc::recvmsg(fd, &raw mut message, 0))?;
            Ok((count, message.msg_flags & libc::MSG_CTRUNC != 0))
        })
    }
}
