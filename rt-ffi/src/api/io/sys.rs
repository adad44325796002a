//! The calls into the C library that I/O needs, and that `std` and rt-io lack.

use std::ffi::c_int;
use std::fs::File;
use std::mem::{ManuallyDrop, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::task::Poll;
use std::{io, ptr};

use socket2::Socket;

use crate::boundary::{Error, Result};
use crate::sys::duplicate;

fn checked(returned: c_int) -> io::Result<c_int> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// An `RT_E_IO` with this `errno`.
pub(super) fn os_error(code: c_int) -> Error {
    io::Error::from_raw_os_error(code).into()
}

/// The access mode and the status flags. It fails unless `fd` is open.
pub(super) fn status_flags(fd: RawFd) -> io::Result<c_int> {
    // SAFETY: this command takes no pointer.
    checked(unsafe { libc::fcntl(fd, libc::F_GETFL) })
}

/// Lends a descriptor that the caller keeps open during the call.
pub(super) fn lend<R>(fd: RawFd, call: impl FnOnce(&File) -> R) -> R {
    // SAFETY: it is open, and this owner is never dropped.
    call(&ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }))
}

/// Takes an open descriptor that the host has given up. A standard stream stays open, or the next
/// file to be opened would take its number.
pub(super) fn take(fd: RawFd) -> io::Result<OwnedFd> {
    if fd <= libc::STDERR_FILENO {
        return duplicate(fd);
    }
    // SAFETY: the command takes no pointer, and nothing else owns the descriptor now.
    unsafe {
        checked(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// [`take`], for an `open` that may fail. That gets a duplicate, so the host then still has its own.
pub(super) fn take_if<T>(fd: RawFd, open: impl FnOnce(OwnedFd) -> Result<T>) -> Result<T> {
    let opened = open(duplicate(fd)?)?;
    drop(take(fd));
    Ok(opened)
}

pub(super) fn is_listening(socket: &Socket) -> io::Result<bool> {
    let (mut on, mut size): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    let (fd, room) = (socket.as_raw_fd(), (&raw mut on).cast());
    // SAFETY: the call writes at most `size` bytes, to `on`.
    checked(unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_ACCEPTCONN, room, &mut size) })
        .map(|_| on != 0)
}

pub(super) fn kill(pid: u32, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::kill(pid.cast_signed(), signal) }).map(drop)
}

/// Makes a write to a pipe, which has no `MSG_NOSIGNAL`. The signal is sent to the thread that
/// writes, so that thread blocks it meanwhile, and takes it back.
pub(super) fn without_sigpipe<T>(
    write: impl FnOnce() -> Poll<io::Result<T>>,
) -> Poll<io::Result<T>> {
    // SAFETY: the sets and the time are ours, and zeroes are valid for each.
    let (sigpipe, before, was_pending) = unsafe {
        let (mut sigpipe, mut before, mut pending) = (zeroed(), zeroed(), zeroed());
        libc::sigemptyset(&mut sigpipe);
        libc::sigaddset(&mut sigpipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &sigpipe, &mut before);
        if libc::sigismember(&before, libc::SIGPIPE) == 1 {
            libc::sigpending(&mut pending);
        }
        (sigpipe, before, libc::sigismember(&pending, libc::SIGPIPE) == 1)
    };
    let polled = write();
    let raised = matches!(&polled, Poll::Ready(Err(it)) if it.raw_os_error() == Some(libc::EPIPE));
    // SAFETY: as above.
    unsafe {
        // One that was pending is the host's, and ours has merged with it.
        if raised && !was_pending {
            libc::sigtimedwait(&sigpipe, ptr::null_mut(), &zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
    }
    polled
}
