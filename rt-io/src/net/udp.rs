//! UDP.

#![forbid(unsafe_code)]

use std::future::ready;
use std::net::{self, Ipv4Addr, Ipv6Addr, SocketAddr};

use rt_core::driver::Readiness;
use socket2::{Domain, SockRef, Type};

use super::lookup::{no_address, try_each};
use super::socket::{ip_addr, register};
use super::{ToSocketAddrs, lookup_host};
use crate::sys::net as sys;

/// A UDP socket. Every method takes `&self`, so tasks can share one through an `Arc`.
///
/// The `poll_*` methods wake only the latest task to call one for sending, and the latest for
/// receiving or peeking.
///
/// On Windows, receiving or peeking at a message that does not fit gives the error `WSAEMSGSIZE`.
pub struct UdpSocket {
    io: Readiness<net::UdpSocket>,
}

datagram_socket!(UdpSocket(net::UdpSocket), SocketAddr, ip_addr, Result::Ok(NO_SENDER));

const NO_SENDER: SocketAddr = SocketAddr::new(net::IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

#[inline]
fn peek_sender(socket: &Readiness<net::UdpSocket>) -> Result<SocketAddr> {
    or_end(socket, |io| ip_addr(&SockRef::from(io).peek_sender()?), || Ok(NO_SENDER))
}

impl UdpSocket {
    /// Binds to the first of `addr`'s addresses that works. Port 0 picks a free one. Cancel-safe.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> Result<Self> {
        try_each(addr, |addr| async move {
            let socket = sys::socket(Domain::for_address(addr), Type::DGRAM)?;
            socket.bind(&addr.into())?;
            Ok(Self { io: register(socket)? })
        })
        .await
    }

    /// Makes the first of `addr`'s addresses that works the target of [`send`](Self::send), and the
    /// only sender that is heard. Cancel-safe.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> Result<()> {
        try_each(addr, |addr| ready(self.io.get_ref().connect(addr))).await
    }

    /// [`send`](Self::send), to the first of `addr`'s addresses. Cancel-safe.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> Result<usize> {
        let target = lookup_host(addr).await?.next().ok_or_else(no_address)?;
        self.io.async_io(Write, |io| send_to(io, buf, &target.into())).await
    }

    /// [`send_to`](Self::send_to), for a hand-written `poll`.
    #[inline]
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<Result<usize>> {
        self.io.poll_io(cx, Write, |io| send_to(io, buf, &target.into()))
    }

    /// [`send_to`](Self::send_to), or `WouldBlock` if there is no room.
    #[inline]
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> Result<usize> {
        self.io.try_io(Write, |io| send_to(io, buf, &target.into()))
    }

    /// [`recv`](Self::recv), but the whole message stays queued. Cancel-safe.
    pub async fn peek(&self, buf: &mut [u8]) -> Result<usize> {
        Ok(self.peek_from(buf).await?.0)
    }

    /// [`peek`](Self::peek), for a hand-written `poll`.
    #[inline]
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>> {
        self.poll_peek_from(cx, buf).map_ok(drop)
    }

    /// [`peek`](Self::peek), or `WouldBlock` if there is no message.
    #[inline]
    pub fn try_peek(&self, buf: &mut [u8]) -> Result<usize> {
        Ok(self.try_peek_from(buf)?.0)
    }

    /// [`peek`](Self::peek), also returning the sender. Cancel-safe.
    pub async fn peek_from(&self, buf: &mut [u8]) -> Result<(usize, SocketAddr)> {
        self.io.async_io(Read, |_| recv_from(&self.io, &mut *buf, RecvMode::Peek)).await
    }

    /// [`peek_from`](Self::peek_from), for a hand-written `poll`.
    #[inline]
    pub fn poll_peek_from(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<SocketAddr>> {
        self.io.poll_io(cx, Read, |_| Ok(recv_from(&self.io, &mut *buf, RecvMode::Peek)?.1))
    }

    /// [`peek_from`](Self::peek_from), or `WouldBlock` if there is no message.
    #[inline]
    pub fn try_peek_from(&self, buf: &mut [u8]) -> Result<(usize, SocketAddr)> {
        self.io.try_io(Read, |_| recv_from(&self.io, buf, RecvMode::Peek))
    }

    /// Waits for a message, and returns only its sender. The message stays queued. Cancel-safe.
    pub async fn peek_sender(&self) -> Result<SocketAddr> {
        self.io.async_io(Read, |_| peek_sender(&self.io)).await
    }

    /// [`peek_sender`](Self::peek_sender), for a hand-written `poll`.
    #[inline]
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<Result<SocketAddr>> {
        self.io.poll_io(cx, Read, |_| peek_sender(&self.io))
    }

    /// [`peek_sender`](Self::peek_sender), or `WouldBlock` if there is no message.
    #[inline]
    pub fn try_peek_sender(&self) -> Result<SocketAddr> {
        self.io.try_io(Read, |_| peek_sender(&self.io))
    }

    ttl_options!();
    routing_options!();
    options! {
        /// Whether this socket may send to a broadcast address (`SO_BROADCAST`).
        broadcast() -> bool = broadcast();
        /// Sets [`broadcast`](Self::broadcast).
        set_broadcast(on: bool) -> () = set_broadcast(on);
        /// Whether this host hears this socket's IPv4 multicasts (`IP_MULTICAST_LOOP`).
        multicast_loop_v4() -> bool = multicast_loop_v4();
        /// Sets [`multicast_loop_v4`](Self::multicast_loop_v4).
        set_multicast_loop_v4(on: bool) -> () = set_multicast_loop_v4(on);
        /// Whether this host hears this socket's IPv6 multicasts (`IPV6_MULTICAST_LOOP`).
        multicast_loop_v6() -> bool = multicast_loop_v6();
        /// Sets [`multicast_loop_v6`](Self::multicast_loop_v6).
        set_multicast_loop_v6(on: bool) -> () = set_multicast_loop_v6(on);
        /// How many hops this socket's IPv4 multicasts may make (`IP_MULTICAST_TTL`).
        multicast_ttl_v4() -> u32 = multicast_ttl_v4();
        /// Sets [`multicast_ttl_v4`](Self::multicast_ttl_v4).
        set_multicast_ttl_v4(ttl: u32) -> () = set_multicast_ttl_v4(ttl);
        /// Joins a group, on the interface with that address. `UNSPECIFIED` lets the system choose.
        join_multicast_v4(multiaddr: Ipv4Addr, interface: Ipv4Addr) -> () =
            join_multicast_v4(&multiaddr, &interface);
        /// Undoes [`join_multicast_v4`](Self::join_multicast_v4).
        leave_multicast_v4(multiaddr: Ipv4Addr, interface: Ipv4Addr) -> () =
            leave_multicast_v4(&multiaddr, &interface);
        /// Joins a group, on the interface with that index. 0 lets the system choose.
        join_multicast_v6(multiaddr: &Ipv6Addr, interface: u32) -> () =
            join_multicast_v6(multiaddr, interface);
        /// Undoes [`join_multicast_v6`](Self::join_multicast_v6).
        leave_multicast_v6(multiaddr: &Ipv6Addr, interface: u32) -> () =
            leave_multicast_v6(multiaddr, interface);
    }
}
