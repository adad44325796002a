//! Waiting for a few descriptors with `poll`, which needs no descriptor of its own.

use std::io;
use std::os::fd::RawFd;

/// The result of a system call, or the error if it is negative.
pub(super) fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// How many events a wait found. A signal only ends it early.
pub(super) fn found(result: libc::c_int) -> usize {
    match checked(result) {
        Ok(count) => count as usize,
        Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
        Err(error) => panic!("could not wait for events: {error}"),
    }
}

/// Waits until some of `descriptors` are readable, and says which. Negative ones are passed over,
/// and a negative timeout is for ever.
pub(super) fn readable<const N: usize>(descriptors: [RawFd; N], millis: libc::c_int) -> [bool; N] {
    let mut asked = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the call writes only to the `N` entries that it is given.
    found(unsafe { libc::poll(asked.as_mut_ptr(), N as libc::nfds_t, millis) });
    asked.map(|entry| entry.revents != 0)
}
