//! Calls that block as they would on a blocking descriptor, whatever mode this one is in.
//!
//! The mode is left alone, since other handles and processes may share it.

use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

pub(crate) use libc::{POLLIN, POLLOUT};

/// The least and the most time between tries of a descriptor that is reported ready and then would
/// block, as is any device that cannot be polled. They trade delay for wake-ups.
const PAUSES: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(50));

/// Repeats `call` while it is interrupted or would block, with a `wait` after each of the latter.
pub(crate) fn retrying<T>(
    mut call: impl FnMut() -> Result<T>,
    mut wait: impl FnMut() -> Result<()>,
) -> Result<T> {
    let mut pause = Duration::ZERO;
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                std::thread::sleep(pause);
                pause = (2 * pause).clamp(PAUSES.0, PAUSES.1);
                wait()?;
            }
            result => return result,
        }
    }
}

/// Repeats `write` until `fd` has taken at least one byte, and gives the count.
pub(crate) fn write_some(
    fd: BorrowedFd<'_>,
    write: impl FnMut() -> Result<usize>,
) -> Result<usize> {
    match retrying(write, || wait(fd, POLLOUT))? {
        0 => Err(ErrorKind::WriteZero.into()),
        count => Ok(count),
    }
}

/// Waits for one of `events`, an error or a hang-up.
pub(crate) fn wait(fd: BorrowedFd<'_>, events: i16) -> Result<()> {
    poll([fd], events, true).map(drop)
}

/// Which of `fds` have one of `events`, an error or a hang-up. If it `may_wait`, at least one has.
pub(crate) fn poll<const N: usize>(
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
