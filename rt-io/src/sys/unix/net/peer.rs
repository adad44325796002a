//! Who is at the other end of a Unix socket. POSIX has no call for this, so each kernel has its own.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use libc::c_int;

pub(crate) use self::kernel::{abstract_addr, abstract_name, peer_cred};
use super::check;

/// A user, a group and perhaps a process.
type Credentials = (libc::uid_t, libc::gid_t, Option<libc::pid_t>);

/// Reads a socket option.
///
/// # Safety
/// Any bytes must be a valid `T`.
unsafe fn option<T>(socket: &impl AsFd, level: c_int, name: c_int) -> io::Result<T> {
    let (fd, mut size) = (socket.as_fd().as_raw_fd(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the call writes at most `size` bytes to `value`, and the caller vouches for them.
    unsafe {
        let mut value: T = std::mem::zeroed();
        check(libc::getsockopt(fd, level, name, (&raw mut value).cast(), &mut size))?;
        Ok(value)
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    use super::{AsFd, Credentials, io, option};

    pub(crate) fn peer_cred(socket: &impl AsFd) -> io::Result<Credentials> {
        // SAFETY: a `ucred` is plain integers.
        let peer: libc::ucred = unsafe { option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
        Ok((peer.uid, peer.gid, Some(peer.pid)))
    }

    pub(crate) fn abstract_addr(name: &[u8]) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(name)
    }

    pub(crate) fn abstract_name(addr: &SocketAddr) -> Option<&[u8]> {
        addr.as_abstract_name()
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use std::os::unix::net::SocketAddr;

    use super::{AsFd, AsRawFd, Credentials, check, io, option};

    pub(crate) fn peer_cred(socket: &impl AsFd) -> io::Result<Credentials> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: both pointers are valid for the writes.
        check(unsafe { libc::getpeereid(socket.as_fd().as_raw_fd(), &mut uid, &mut gid) })?;
        Ok((uid, gid, peer_pid(socket)))
    }

    /// `None` once the peer has closed its socket.
    #[cfg(target_vendor = "apple")]
    fn peer_pid(socket: &impl AsFd) -> Option<libc::pid_t> {
        // SAFETY: a `pid_t` is an integer.
        unsafe { option(socket, libc::SOL_LOCAL, libc::LOCAL_PEERPID) }.ok()
    }

    /// `None` before FreeBSD 13, which left the field zero.
    #[cfg(target_os = "freebsd")]
    fn peer_pid(socket: &impl AsFd) -> Option<libc::pid_t> {
        // SAFETY: an `xucred` is integers, and a union of a `pid_t` and a pointer that is never used.
        let pid = unsafe {
            let peer: libc::xucred = option(socket, libc::SOL_LOCAL, libc::LOCAL_PEERCRED).ok()?;
            peer.cr_pid__c_anonymous_union.cr_pid
        };
        (pid != 0).then_some(pid)
    }

    pub(crate) fn abstract_addr(_: &[u8]) -> io::Result<SocketAddr> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only Linux has abstract socket names"))
    }

    pub(crate) fn abstract_name(_: &SocketAddr) -> Option<&[u8]> {
        None
    }
}
