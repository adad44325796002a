//! Accepting connections on a Unix socket.

#![forbid(unsafe_code)]

use std::io;
use std::os::unix::net;
use std::path::Path;

use rt_core::driver::Readiness;
use socket2::{Domain, SockAddr, Type};

use super::addr::{SocketAddr, parse};
use crate::net::UnixStream;
use crate::net::socket::{MAX_BACKLOG, accept, listen};
use crate::sys::net as sys;

/// A Unix socket that accepts connections. Any number of tasks may accept from one.
///
/// Its file is not removed when it is dropped, and must be before the path can be bound again.
pub struct UnixListener {
    pub(super) io: Readiness<net::UnixListener>,
}

socket!(UnixListener(net::UnixListener), SocketAddr);

impl UnixListener {
    /// Listens at `path`, with the longest backlog that the system allows.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::listen_at(&parse(path.as_ref())?)
    }

    /// [`bind`](Self::bind), for an address.
    #[track_caller]
    pub fn bind_addr(socket_addr: &SocketAddr) -> io::Result<Self> {
        Self::listen_at(&socket_addr.to_kernel()?)
    }

    #[track_caller]
    fn listen_at(addr: &SockAddr) -> io::Result<Self> {
        let socket = sys::socket(Domain::UNIX, Type::STREAM)?;
        socket.bind(addr)?;
        Ok(Self { io: listen(socket, MAX_BACKLOG)? })
    }

    fn take_connection(&self) -> io::Result<(UnixStream, SocketAddr)> {
        let (io, peer) = accept(&self.io)?;
        Ok((UnixStream { io }, SocketAddr::from_kernel(&peer)?))
    }

    accept_methods!(UnixStream, SocketAddr);
}
