//! Accepting TCP connections.

#![forbid(unsafe_code)]

use std::io;
use std::net::{self, SocketAddr};

use rt_core::driver::Readiness;

use crate::net::lookup::try_each;
use crate::net::socket::{MAX_BACKLOG, accept, ip_addr};
use crate::net::{TcpSocket, TcpStream, ToSocketAddrs};
use crate::sys::net as sys;

/// A TCP socket that accepts connections. Any number of tasks may accept from one.
pub struct TcpListener {
    pub(super) io: Readiness<net::TcpListener>,
}

socket!(TcpListener(net::TcpListener), SocketAddr);

impl TcpListener {
    /// Listens on the first of `addr`'s addresses that works. Port 0 picks a free one. Cancel-safe.
    ///
    /// A restarted server can have its port back at once, for which Unix needs `SO_REUSEADDR`. It
    /// asks for the longest backlog that the system allows. [`TcpSocket`] gives other choices.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        try_each(addr, |addr| async move {
            let socket = TcpSocket::for_address(addr)?;
            sys::allow_rebinding(&socket)?;
            socket.bind(addr)?;
            socket.listen(MAX_BACKLOG)
        })
        .await
    }

    fn take_connection(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (io, peer) = accept(&self.io)?;
        let peer = ip_addr(&peer)?;
        Ok((TcpStream { io }, peer))
    }

    accept_methods!(TcpStream, SocketAddr);
    ttl_options!();
}
