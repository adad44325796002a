//! Messages on a Unix socket.

#![forbid(unsafe_code)]

use std::net::Shutdown;
use std::os::unix::net;
use std::path::Path;

use rt_core::driver::Readiness;
use socket2::{SockRef, Type};

use super::addr::{SocketAddr, parse};
use crate::net::socket::register;
use crate::net::{UnixSocket, sys};

/// A Unix socket for messages, which arrive whole and in order. Every method takes `&self`, so tasks
/// can share one through an `Arc`. Making one outside a runtime panics.
///
/// The `poll_*` methods wake only the latest task to call one for sending, and the latest for
/// receiving.
pub struct UnixDatagram {
    pub(super) io: Readiness<net::UnixDatagram>,
}

datagram_socket!(UnixDatagram(net::UnixDatagram), SocketAddr, SocketAddr::from_kernel);

impl UnixDatagram {
    /// A socket at `path`. Its file is not removed when it is dropped.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> Result<Self> {
        let socket = UnixSocket::new_datagram()?;
        socket.bind(path)?;
        socket.datagram()
    }

    /// A socket with no address, which can send but cannot be answered.
    #[track_caller]
    pub fn unbound() -> Result<Self> {
        UnixSocket::new_datagram()?.datagram()
    }

    /// Two unnamed sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> Result<(Self, Self)> {
        let (a, b) = sys::pair(Type::DGRAM)?;
        Ok((Self { io: register(a)? }, Self { io: register(b)? }))
    }

    /// Makes `path` the target of [`send`](Self::send), and the only sender that is heard.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> Result<()> {
        SockRef::from(self).connect(&parse(path.as_ref())?)
    }

    /// [`send`](Self::send), to the socket at `target`. Cancel-safe.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> Result<usize> {
        let target = parse(target.as_ref())?;
        self.io.async_io(Write, |io| send_to(io, buf, &target)).await
    }

    /// [`send_to`](Self::send_to), for a hand-written `poll`.
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<Result<usize>> {
        self.io.poll_io(cx, Write, |io| send_to(io, buf, &parse(target.as_ref())?))
    }

    /// [`send_to`](Self::send_to), or `WouldBlock` if there is no room.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> Result<usize> {
        self.io.try_io(Write, |io| send_to(io, buf, &parse(target.as_ref())?))
    }

    /// Ends receiving, sending or both, and wakes the tasks that wait for them.
    pub fn shutdown(&self, how: Shutdown) -> Result<()> {
        self.io.get_ref().shutdown(how)
    }
}
