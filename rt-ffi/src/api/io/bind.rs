//! Giving a socket its address

#![forbid(unsafe_code)]

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use socket2::{Domain, Socket, Type};

use super::sys;
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::status::*;
use crate::wait::timeout::WaitTimeout;

/// `SO_REUSEPORT`: sockets that all set it may share a port, and Linux spreads the load over them.
pub const RT_BIND_REUSE_PORT: u32 = 1;
/// `IPV6_V6ONLY`: a socket with an IPv6 address takes no IPv4 traffic.
pub const RT_BIND_IPV6_ONLY: u32 = 2;

/// A socket that is bound to the first of `host`'s addresses that works.
pub(super) fn bind(kind: Type, host: &str, port: u16, flags: u32) -> Result<Socket> {
    ensure(flags & !(RT_BIND_REUSE_PORT | RT_BIND_IPV6_ONLY) == 0, Invalid::Flags)?;
    if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(bind_to(kind, (ip, port).into(), flags)?);
    }
    let name = (host.to_owned(), port);
    let found = WaitTimeout::new(RT_FOREVER)?.run_blocking(move |_| name.to_socket_addrs())?;
    let mut bound = Err(RT_E_UNKNOWN_HOST.into());
    for address in found.map_err(|_| RT_E_UNKNOWN_HOST)? {
        bound = bound.or_else(|_| Ok(bind_to(kind, address, flags)?));
    }
    bound
}

fn bind_to(kind: Type, address: SocketAddr, flags: u32) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    sys::allow_reuse(&socket, kind, flags & RT_BIND_REUSE_PORT != 0)?;
    if flags & RT_BIND_IPV6_ONLY != 0 && address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into()).map(|()| socket)
}
