//! Sockets by the calls that every Unix has.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::AsFd;

use socket2::{Domain, SockAddr, SockRef, Socket, Type};

/// Whether a read that does not fill its buffer shows that no more data is waiting.
/// A read also stops at urgent data, which mio does not report from kqueue, and no event would announce the rest.
pub(crate) const TRUSTS_SHORT_READS: bool = false;

/// Whether a read or a write on a socket that is still connecting gives `WouldBlock`. macOS and
/// FreeBSD give `ENOTCONN`.
pub(crate) const BLOCKS_WHILE_CONNECTING: bool = false;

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

/// macOS and FreeBSD refuse a connection to a full listener, even to a blocking call. So this is
/// reached only on Linux, and does as they do.
pub(crate) async fn connect_when_room(_: Socket, _: Box<SockAddr>) -> io::Result<Socket> {
    Err(io::Error::from_raw_os_error(libc::ECONNREFUSED))
}
