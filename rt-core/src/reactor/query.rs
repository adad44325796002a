//! Asking the kernel what state a descriptor is in now. A poller reports only changes, and late.

use std::os::fd::RawFd;

use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLPRI, c_short};

use super::interest::Ready;

/// The peer has ended its writing. Other systems report that as `POLLHUP`.
#[cfg(target_os = "linux")]
const HALF_CLOSED: c_short = libc::POLLRDHUP;
#[cfg(not(target_os = "linux"))]
const HALF_CLOSED: c_short = 0;

/// The states that a poller would report for `fd`, if they were news.
pub(crate) fn current_state(fd: RawFd) -> Ready {
    let events = POLLIN | POLLOUT | POLLPRI | HALF_CLOSED;
    let mut entry = libc::pollfd { fd, events, revents: 0 };
    // SAFETY: the call writes only to the one entry that it is given. With one entry it allocates
    // nothing, and is interrupted only if it has found no state, so its result adds nothing.
    unsafe { libc::poll(&raw mut entry, 1, 0) };
    let states = [
        (POLLIN | POLLERR, Ready::READABLE),
        (POLLOUT | POLLERR, Ready::WRITABLE),
        (POLLHUP | HALF_CLOSED, Ready::READ_CLOSED),
        (POLLHUP | POLLERR, Ready::WRITE_CLOSED),
        (POLLPRI, Ready::PRIORITY),
        (POLLERR, Ready::ERROR),
    ];
    let held = states.iter().filter(|state| entry.revents & state.0 != 0);
    held.fold(Ready::EMPTY, |all, state| all | state.1)
}
