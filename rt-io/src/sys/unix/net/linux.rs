//! The calls that Linux makes in one step, and its timers.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use socket2::{Domain, SockAddr, SockRef, Socket, Type};

pub(crate) use super::backlog::connect_when_room;
use super::check;

/// Whether a read that does not fill its buffer shows that no more data is waiting.
/// A read also stops at urgent data, but the reactor is told of that.
pub(crate) const TRUSTS_SHORT_READS: bool = true;

/// Whether a read or a write on a socket that is still connecting gives `WouldBlock`.
pub(crate) const BLOCKS_WHILE_CONNECTING: bool = true;

/// Here and below, a new socket is non-blocking and closed on `exec`.
pub(crate) fn socket(domain: Domain, kind: Type) -> io::Result<Socket> {
    Socket::new(domain, kind.nonblocking(), None)
}

pub(crate) fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
    Socket::pair(Domain::UNIX, kind.nonblocking(), None)
}

pub(crate) fn accept(listener: &impl AsFd) -> io::Result<(Socket, SockAddr)> {
    SockRef::from(listener).accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)
}

/// A descriptor that has an event each time that [`set_timer`]'s delay is over.
pub(super) fn timer() -> io::Result<OwnedFd> {
    let flags = libc::TFD_NONBLOCK | libc::TFD_CLOEXEC;
    // SAFETY: the call takes no pointer, and what it returns is a new descriptor that nobody owns.
    unsafe { Ok(OwnedFd::from_raw_fd(check(libc::timerfd_create(libc::CLOCK_MONOTONIC, flags))?)) }
}

/// `delay` is more than zero, and less than a second.
pub(super) fn set_timer(timer: &OwnedFd, delay: Duration) -> io::Result<()> {
    // SAFETY: all zeroes is a valid `itimerspec`, and the call only reads it.
    let result = unsafe {
        let mut setting: libc::itimerspec = std::mem::zeroed();
        setting.it_value.tv_nsec = delay.subsec_nanos() as _;
        libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, std::ptr::null_mut())
    };
    check(result).map(drop)
}
