//! The calls that socket2 lacks, and those that Linux makes in one step.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use libc::c_int;

#[cfg(target_os = "linux")]
pub(super) use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub(super) use self::portable::*;

fn check(returned: c_int) -> io::Result<c_int> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// The access mode and status flags of an open file.
pub(super) fn status_flags(fd: &impl AsFd) -> io::Result<c_int> {
    // SAFETY: this command takes no pointer.
    check(unsafe { libc::fcntl(fd.as_fd().as_raw_fd(), libc::F_GETFL) })
}

pub(super) fn set_nonblocking(fd: &impl AsFd, on: bool) -> io::Result<()> {
    // SAFETY: this request reads one `int`.
    check(unsafe { libc::ioctl(fd.as_fd().as_raw_fd(), libc::FIONBIO, &c_int::from(on)) }).map(drop)
}

pub(super) fn set_mode(fd: &impl AsFd, mode: libc::mode_t) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::fchmod(fd.as_fd().as_raw_fd(), mode) }).map(drop)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;
    use std::time::Duration;

    use socket2::{Domain, SockAddr, SockRef, Socket, Type};

    use crate::net::unix::UCred;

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

    pub(crate) fn peer_cred(socket: &impl AsFd) -> io::Result<UCred> {
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let (fd, mut size) = (socket.as_fd().as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
        let out = (&raw mut peer).cast();
        // SAFETY: the call writes at most `size` bytes to `peer`, which is plain integers.
        super::check(unsafe {
            libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut size)
        })?;
        Ok(UCred { uid: peer.uid, gid: peer.gid, pid: Some(peer.pid) })
    }

    pub(crate) fn abstract_addr(name: &[u8]) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(name)
    }

    pub(crate) fn abstract_name(addr: &SocketAddr) -> Option<&[u8]> {
        addr.as_abstract_name()
    }

    /// A descriptor that has an event each time that [`set_timer`]'s delay is over.
    pub(crate) fn timer() -> io::Result<OwnedFd> {
        let flags = libc::TFD_NONBLOCK | libc::TFD_CLOEXEC;
        // SAFETY: the call takes no pointer, and what it returns is a new descriptor that nobody owns.
        unsafe {
            Ok(OwnedFd::from_raw_fd(super::check(libc::timerfd_create(
                libc::CLOCK_MONOTONIC,
                flags,
            ))?))
        }
    }

    /// `delay` is more than zero, and less than a second.
    pub(crate) fn set_timer(timer: &OwnedFd, delay: Duration) -> io::Result<()> {
        // SAFETY: all zeroes is a valid `itimerspec`, and the call only reads it.
        let result = unsafe {
            let mut setting: libc::itimerspec = std::mem::zeroed();
            setting.it_value.tv_nsec = delay.subsec_nanos() as _;
            libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, std::ptr::null_mut())
        };
        super::check(result).map(drop)
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::net::SocketAddr;

    use socket2::{Domain, SockAddr, SockRef, Socket, Type};

    use crate::net::unix::UCred;

    fn nonblocking(socket: Socket) -> io::Result<Socket> {
        socket.set_nonblocking(true).map(|()| socket)
    }

    pub(crate) fn socket(domain: Domain, kind: Type) -> io::Result<Socket> {
        nonblocking(Socket::new(domain, kind, None)?)
    }

    pub(crate) fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
        let (a, b) = Socket::pair(Domain::UNIX, kind, None)?;
        Ok((nonblocking(a)?, nonblocking(b)?))
    }

    pub(crate) fn accept(listener: &impl AsFd) -> io::Result<(Socket, SockAddr)> {
        let (socket, peer) = SockRef::from(listener).accept()?;
        Ok((nonblocking(socket)?, peer))
    }

    pub(crate) fn peer_cred(socket: &impl AsFd) -> io::Result<UCred> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: both pointers are valid for the writes.
        super::check(unsafe { libc::getpeereid(socket.as_fd().as_raw_fd(), &mut uid, &mut gid) })?;
        Ok(UCred { uid, gid, pid: None })
    }

    pub(crate) fn abstract_addr(_: &[u8]) -> io::Result<SocketAddr> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only Linux has abstract socket names"))
    }

    pub(crate) fn abstract_name(_: &SocketAddr) -> Option<&[u8]> {
        None
    }
}
