//! Sockets and pipes on Unix: the calls that socket2 lacks, and those that differ between kernels.

#[cfg(all(target_os = "linux", not(rt_portable)))]
mod backlog;
#[cfg_attr(all(target_os = "linux", not(rt_portable)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(rt_portable))), path = "portable.rs")]
mod kernel;
mod peer;
mod reads;

use std::io;
pub(crate) use std::os::fd::AsFd as AsSocket;
use std::os::fd::{AsFd, AsRawFd};

use libc::c_int;
use socket2::{SockAddr, SockRef, Socket};

pub(crate) use self::kernel::{
    BLOCKS_WHILE_CONNECTING, TRUSTS_SHORT_READS, accept, connect_when_room, pair, socket,
};
pub(crate) use self::peer::{abstract_addr, abstract_name, peer_cred};
pub(crate) use self::reads::{read, recv_noting_control};

pub(crate) const PEEK: c_int = libc::MSG_PEEK;
pub(crate) const SEND_FLAGS: c_int = libc::MSG_NOSIGNAL;

fn check(returned: c_int) -> io::Result<c_int> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// The access mode and status flags of an open file.
pub(crate) fn status_flags(fd: &impl AsFd) -> io::Result<c_int> {
    // SAFETY: this command takes no pointer.
    check(unsafe { libc::fcntl(fd.as_fd().as_raw_fd(), libc::F_GETFL) })
}

pub(crate) fn set_nonblocking(fd: &impl AsFd, on: bool) -> io::Result<()> {
    // SAFETY: this request reads one `int`.
    check(unsafe { libc::ioctl(fd.as_fd().as_raw_fd(), libc::FIONBIO, &c_int::from(on)) }).map(drop)
}

#[cfg(target_os = "linux")]
pub(crate) fn set_mode(fd: &impl AsFd, mode: libc::mode_t) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::fchmod(fd.as_fd().as_raw_fd(), mode) }).map(drop)
}

/// Lets a listener bind to an address that closed connections still hold.
pub(crate) fn allow_rebinding(socket: &impl AsFd) -> io::Result<()> {
    SockRef::from(socket).set_reuse_address(true)
}

/// Gives `peer` back, for [`connect_when_room`], if it is a Unix listener with no room.
pub(crate) fn begin_connecting(
    socket: &Socket,
    peer: SockAddr,
) -> io::Result<Option<Box<SockAddr>>> {
    match socket.connect(&peer) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock && peer.is_unix() => {
            Ok(Some(peer.into()))
        }
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(None),
    }
}
