//! Setting a TCP socket up.

use std::io;
use std::net::{self, SocketAddr};

use socket2::{Domain, Socket, Type};

use crate::net::socket::{connect, ip_addr, listen};
use crate::net::{TcpListener, TcpStream};
use crate::sys::net as sys;

/// A TCP socket whose options and address can be set before it connects or listens.
/// Until then it needs no runtime.
pub struct TcpSocket {
    socket: Socket,
}

unregistered_socket!(TcpSocket);

impl TcpSocket {
    fn new(domain: Domain) -> io::Result<Self> {
        Ok(Self { socket: sys::socket(domain, Type::STREAM)? })
    }

    pub(super) fn for_address(addr: SocketAddr) -> io::Result<Self> {
        Self::new(Domain::for_address(addr))
    }

    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        Self::new(Domain::IPV4)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        Self::new(Domain::IPV6)
    }

    /// Takes over a socket that is not connected yet, and makes it non-blocking.
    pub fn from_std_stream(std_stream: net::TcpStream) -> Self {
        Self::adopt(std_stream.into())
    }

    /// Gives the socket its own address.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.socket.bind(&addr.into())
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        ip_addr(&self.socket.local_addr()?)
    }

    /// Connects to `addr`. Not cancel-safe: a dropped call closes the socket, connected or not.
    pub async fn connect(self, addr: SocketAddr) -> io::Result<TcpStream> {
        let io = connect::<net::TcpStream>(self.socket, || Ok(addr.into())).await?;
        Ok(TcpStream { io })
    }

    /// Starts to listen, with room for `backlog` connections to wait for `accept`.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        Ok(TcpListener { io: listen(self.socket, backlog)? })
    }

    connection_options!();
    routing_options!();
    options! {
        /// Returns and clears the socket's pending error (`SO_ERROR`).
        take_error() -> Option<io::Error> = take_error();
        /// Whether an idle connection is probed, to notice a peer that is gone (`SO_KEEPALIVE`).
        keepalive() -> bool = keepalive();
        /// Sets [`keepalive`](Self::keepalive).
        set_keepalive(keepalive: bool) -> () = set_keepalive(keepalive);
        /// Whether it may bind to an address that closed connections still hold (`SO_REUSEADDR`).
        /// On Windows it always may, and this lets it take the address of a socket that is in use.
        reuseaddr() -> bool = reuse_address();
        /// Sets [`reuseaddr`](Self::reuseaddr).
        set_reuseaddr(reuseaddr: bool) -> () = set_reuse_address(reuseaddr);
        /// Whether it may share its address with other sockets that say so too (`SO_REUSEPORT`).
        #[cfg(unix)]
        reuseport() -> bool = reuse_port();
        /// Sets [`reuseport`](Self::reuseport).
        #[cfg(unix)]
        set_reuseport(reuseport: bool) -> () = set_reuse_port(reuseport);
        /// The size of the kernel's send buffer (`SO_SNDBUF`). Linux doubles what was set.
        send_buffer_size() -> u32 = send_buffer_size().map(|size| size as u32);
        /// Sets [`send_buffer_size`](Self::send_buffer_size), within the system's limits.
        set_send_buffer_size(size: u32) -> () = set_send_buffer_size(size as usize);
        /// The size of the kernel's receive buffer (`SO_RCVBUF`). Linux doubles what was set.
        recv_buffer_size() -> u32 = recv_buffer_size().map(|size| size as u32);
        /// Sets [`recv_buffer_size`](Self::recv_buffer_size), within the system's limits.
        set_recv_buffer_size(size: u32) -> () = set_recv_buffer_size(size as usize);
    }
}
