//! A TCP connection, and its halves.

#![forbid(unsafe_code)]

use std::io;
use std::net::{self, SocketAddr};
use std::task::{Context, Poll};

use rt_core::driver::{Direction, Readiness};

use crate::io::ReadBuf;
use crate::net::buffer::{RecvMode, recv};
use crate::net::lookup::try_each;
use crate::net::{TcpSocket, ToSocketAddrs};
use crate::sys::net::TRUSTS_SHORT_READS;

/// A TCP connection. Dropping it closes the socket; `shutdown` ends only the writing.
pub struct TcpStream {
    pub(super) io: Readiness<net::TcpStream>,
}

socket_calls!(net::TcpStream, |socket, buf| {
    Ok((recv(socket, buf, RecvMode::Take)?, TRUSTS_SHORT_READS))
});
stream_socket!(TcpStream(net::TcpStream), SocketAddr);
halves!(TcpStream(net::TcpStream), SocketAddr);

impl TcpStream {
    /// Tries each of `addr`'s addresses in turn, and returns the first connection or the last error.
    ///
    /// Not cancel-safe: the peer may see a connection open and close.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        try_each(addr, |addr| async move { TcpSocket::for_address(addr)?.connect(addr).await })
            .await
    }

    /// Waits for bytes, and copies them to `buf` while leaving them to be read. Cancel-safe.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.async_io(Direction::Read, |io| recv(io, &mut *buf, RecvMode::Peek)).await
    }

    /// [`peek`](Self::peek), for a hand-written `poll`. Only the latest reader is woken.
    pub fn poll_peek(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Direction::Read, |io| recv(io, &mut *buf, RecvMode::Peek))
    }

    connection_options!();
    ttl_options!();
    options! {
        /// Whether what arrives is acknowledged at once (`TCP_QUICKACK`). The kernel changes it too.
        #[cfg(target_os = "linux")]
        quickack() -> bool = tcp_quickack();
        /// Sets [`quickack`](Self::quickack), for the time being.
        #[cfg(target_os = "linux")]
        set_quickack(quickack: bool) -> () = set_tcp_quickack(quickack);
    }
}

macro_rules! peeking {
    ($($half:ty),*) => {$(
        impl $half {
            /// As [`TcpStream::peek`]. Cancel-safe.
            pub async fn peek(&mut self, buf: &mut [u8]) -> io::Result<usize> {
                self.stream.peek(buf).await
            }

            /// As [`TcpStream::poll_peek`].
            pub fn poll_peek(
                &mut self,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<usize>> {
                self.stream.poll_peek(cx, buf)
            }
        }
    )*};
}

peeking!(ReadHalf<'_>, OwnedReadHalf);
