//! Sockets on Windows.

#![forbid(unsafe_code)]

use std::convert::Infallible;
use std::ffi::c_int;
use std::io;
pub(crate) use std::os::windows::io::AsSocket;

use socket2::{Domain, SockAddr, SockRef, Socket, Type};

pub(crate) const PEEK: c_int = windows_sys::Win32::Networking::WinSock::MSG_PEEK;
/// There is no `SIGPIPE` to prevent.
pub(crate) const SEND_FLAGS: c_int = 0;
/// Whether a read that does not fill its buffer shows that no more data is waiting. It is safe to be
/// wrong: clearing readiness registers the socket again, which reports any data that is left.
pub(crate) const TRUSTS_SHORT_READS: bool = true;
/// Whether a read or a write on a socket that is still connecting gives `WouldBlock`. Windows gives
/// `WSAENOTCONN`.
pub(crate) const BLOCKS_WHILE_CONNECTING: bool = false;

/// Here and below, a new socket is non-blocking, and no child inherits it.
pub(crate) fn socket(domain: Domain, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(domain, kind, None)?;
    socket.set_nonblocking(true).map(|()| socket)
}

pub(crate) fn accept(listener: &impl AsSocket) -> io::Result<(Socket, SockAddr)> {
    let (socket, peer) = SockRef::from(listener).accept()?;
    socket.set_nonblocking(true).map(|()| (socket, peer))
}

/// Windows always lets a listener bind to an address that closed connections still hold. Its
/// `SO_REUSEADDR` would let the socket take a port from a listener that is still running.
pub(crate) fn allow_rebinding(_: &impl AsSocket) -> io::Result<()> {
    Ok(())
}

/// It never gives `Some`, which on Unix stands for a listener with no room.
pub(crate) fn begin_connecting(socket: &Socket, peer: SockAddr) -> io::Result<Option<Infallible>> {
    match socket.connect(&peer) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
        _ => Ok(None),
    }
}

pub(crate) async fn connect_when_room(_: Socket, full: Infallible) -> io::Result<Socket> {
    match full {}
}
