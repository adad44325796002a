//! A thread's waits for a descriptor.

use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use libc::{POLLIN, POLLOUT};

/// Waits for input, an error or a hang-up.
pub(crate) fn wait_for_input(file: &File) -> Result<()> {
    poll([file.as_fd()], POLLIN, true).map(drop)
}

/// Waits for room to write, an error or a hang-up.
pub(crate) fn wait_for_room(file: &File) -> Result<()> {
    poll([file.as_fd()], POLLOUT, true).map(drop)
}

/// Which of `fds` have one of `events`, an error or a hang-up. If it `may_wait`, at least one has.
pub(super) fn poll<const N: usize>(
    fds: [BorrowedFd<'_>; N],
    events: i16,
    may_wait: bool,
) -> Result<[bool; N]> {
    let mut fds = fds.map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 });
    // SAFETY: `fds` has `N` entries.
    while unsafe { libc::poll(fds.as_mut_ptr(), N as _, if may_wait { -1 } else { 0 }) } < 0 {
        let error = Error::last_os_error();
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(fds.map(|fd| fd.revents != 0))
}
