//! Addresses, listening and connecting, and what only TCP streams do.

use std::future::poll_fn;
use std::io::ErrorKind::{AddrInUse, ConnectionRefused, ConnectionReset, InvalidInput, WouldBlock};
use std::io::Result;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::pin::pin;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream, ToSocketAddrs, lookup_host};

use crate::probes::*;

#[cfg(unix)]
mod raw {
    use std::os::fd::{FromRawFd, IntoRawFd};

    pub fn convert<T: FromRawFd>(socket: impl IntoRawFd) -> T {
        // SAFETY: the descriptor is given up.
        unsafe { T::from_raw_fd(socket.into_raw_fd()) }
    }
}

#[cfg(windows)]
mod raw {
    use std::os::windows::io::{FromRawSocket, IntoRawSocket};

    pub fn convert<T: FromRawSocket>(socket: impl IntoRawSocket) -> T {
        // SAFETY: the socket is given up.
        unsafe { T::from_raw_socket(socket.into_raw_socket()) }
    }
}

/// A port that is taken, and refuses connections.
fn bound() -> Result<(TcpSocket, SocketAddr)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(ANY_PORT.parse().unwrap())?;
    let addr = socket.local_addr()?;
    Ok((socket, addr))
}

#[test]
fn literal_addresses_of_every_type_need_no_runtime() {
    fn found(host: impl ToSocketAddrs) -> Vec<SocketAddr> {
        futures::executor::block_on(lookup_host(host)).unwrap().collect()
    }
    let (v4, v6) = (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST);
    let (four, six) = (SocketAddr::from((v4, 1)), SocketAddr::from((v6, 1)));
    let fours = [
        found(four),
        found(SocketAddrV4::new(v4, 1)),
        found((v4, 1)),
        found((IpAddr::from(v4), 1)),
        found("127.0.0.1:1"),
        found(String::from("127.0.0.1:1")),
        found(("127.0.0.1", 1)),
    ];
    assert_eq!(fours.concat(), [four; 7]);
    let sixes = [
        found(SocketAddrV6::new(v6, 1, 0, 0)),
        found((v6, 1)),
        found("[::1]:1"),
        found((String::from("::1"), 1)),
    ];
    assert_eq!(sixes.concat(), [six; 4]);
    assert_eq!(found(&[six, four][..]), [six, four]);
}

#[tokio::test]
async fn a_name_is_resolved_and_needs_a_port() -> Result<()> {
    let is_local = |addr: SocketAddr| addr.ip().is_loopback() && addr.port() == 7;
    assert!(lookup_host("localhost:7").await?.next().is_some_and(is_local));
    assert!(lookup_host(("localhost", 7)).await?.next().is_some_and(is_local));
    for text in ["localhost", "localhost:port", "127.0.0.1:65536", ""] {
        assert_fails(lookup_host(text).await.map(drop), InvalidInput);
    }
    Ok(())
}

#[test]
fn a_lookup_on_a_runtime_that_is_gone_fails() -> Result<()> {
    let handle = tokio::runtime::Runtime::new()?.handle().clone();
    assert!(handle.block_on(lookup_host("localhost:7")).is_err());
    let error = handle.block_on(TcpListener::bind(ANY_PORT)).unwrap_err();
    assert!(tokio::runtime::is_rt_shutdown_err(&error));
    Ok(())
}

#[tokio::test]
async fn each_address_is_tried_and_the_last_error_is_returned() -> Result<()> {
    let ((_held, taken), any) = (bound()?, ANY_PORT.parse().unwrap());
    let listener = TcpListener::bind(&[taken, any][..]).await?;
    let open = listener.local_addr()?;
    assert!(open.port() != 0 && open != taken);
    assert_eq!(TcpStream::connect(&[taken, open][..]).await?.peer_addr()?, open);

    assert_fails(TcpListener::bind(&[taken, open][..]).await, AddrInUse);
    assert_fails(TcpStream::connect(&[taken, taken][..]).await, ConnectionRefused);
    assert_fails(TcpListener::bind(&[any][..0]).await, InvalidInput);
    assert_fails(TcpStream::connect(&[any][..0]).await, InvalidInput);
    Ok(())
}

#[tokio::test]
async fn accept_is_cancel_safe_wakes_the_latest_poll_and_tells_the_peer() -> Result<()> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let early = Probe::left_by(|cx| listener.poll_accept(cx));
    let late = Probe::left_by(|cx| listener.poll_accept(cx));
    let mut dropped = Box::pin(listener.accept());
    Probe::pending(dropped.as_mut());
    let client = TcpStream::connect(listener.local_addr()?).await?;
    late.woken().await;
    drop(dropped);
    let (server, peer) = poll_fn(|cx| listener.poll_accept(cx)).await?;
    assert_eq!([peer, server.peer_addr()?], [client.local_addr()?; 2]);
    assert!(!early.is_woken() && listener.take_error()?.is_none());
    assert!(!client.nodelay()? && !server.nodelay()?);
    Ok(())
}

#[tokio::test]
async fn an_accepted_stream_starts_out_readable_and_writable() -> Result<()> {
    let (_client, server) = tcp_pair().await?;
    assert!(poll_once(server.readable()).is_ready() && poll_once(server.writable()).is_ready());
    assert_fails(server.try_read(&mut [0]), WouldBlock);
    assert!(poll_once(server.readable()).is_pending());
    Ok(())
}

#[tokio::test]
async fn a_listener_reuses_its_address_and_converts_both_ways() -> Result<()> {
    let std = TcpListener::bind(ANY_PORT).await?.into_std()?;
    assert!(is_nonblocking(&std));
    // On Windows the option would let it take a port that is in use.
    assert_eq!(raw::convert::<TcpSocket>(std.try_clone()?).reuseaddr()?, cfg!(unix));
    let (text, listener) = (format!("{std:?}"), TcpListener::try_from(std)?);
    assert_eq!(format!("{listener:?}"), text);
    let _client = TcpStream::connect(listener.local_addr()?).await?;
    listener.accept().await.map(drop)
}

#[tokio::test]
async fn a_socket_binds_and_then_listens_with_any_backlog_or_connects() -> Result<()> {
    for backlog in [1, u32::MAX] {
        let ((server, addr), (client, own)) = (bound()?, bound()?);
        let listener = server.listen(backlog)?;
        let _client = TcpSocket::from_std_stream(raw::convert(client)).connect(addr).await?;
        assert_eq!(listener.accept().await?.1, own);
    }
    Ok(())
}

#[tokio::test]
async fn peeking_leaves_the_bytes() -> Result<()> {
    let ((mut a, mut b), mut buf) = (tcp_pair().await?, [0; 8]);
    Probe::pending(pin!(a.peek(&mut buf)));
    b.write_all(b"abc").await.and(b.shutdown().await)?;
    assert_eq!((a.peek(&mut buf).await?, a.split().0.peek(&mut buf[3..]).await?), (3, 3));
    assert_eq!(&buf[..6], b"abcabc");
    let ((mut reader, _writer), mut filled) = (a.into_split(), ReadBuf::new(&mut buf));
    assert_eq!(poll_fn(|cx| reader.poll_peek(cx, &mut filled)).await?, 3);
    assert_eq!(filled.filled(), b"abc");
    assert_eq!((reader.read(&mut buf).await?, reader.peek(&mut buf).await?), (3, 0));
    assert_eq!(reader.peer_addr()?, b.local_addr()?);
    Ok(())
}

#[tokio::test]
#[cfg_attr(rt_wine, ignore = "Wine closes the connection in the usual way")]
async fn a_zero_linger_resets_the_peer() -> Result<()> {
    let (mut a, b) = tcp_pair().await?;
    b.set_zero_linger()?;
    drop(b);
    assert_fails(a.read(&mut [0]).await, ConnectionReset);
    Ok(())
}

/// On Windows, the only error that is reported as one is a failure to connect.
#[tokio::test]
#[cfg(unix)]
async fn a_reset_is_an_error_that_is_taken_once() -> Result<()> {
    for by_reading in [true, false] {
        let (mut a, b) = tcp_pair().await?;
        b.set_zero_linger()?;
        drop(b);
        assert!(a.ready(Interest::ERROR).await?.is_error());
        let error = if by_reading { a.read_u8().await.err() } else { a.take_error()? };
        assert_eq!(error.unwrap().kind(), ConnectionReset);
        assert!(a.take_error()?.is_none());
        a.shutdown().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_write_waits_for_a_socket_that_was_taken_over_while_connecting() -> Result<()> {
    use socket2::{Domain, Socket, Type};

    let listener = TcpListener::bind(ANY_PORT).await?;
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    let _in_progress = socket.connect(&listener.local_addr()?.into());
    TcpStream::from_std(socket.into())?.write_u8(7).await?;
    assert_eq!(listener.accept().await?.0.read_u8().await?, 7);
    Ok(())
}

#[tokio::test]
#[cfg_attr(rt_wine, ignore = "Wine reports it only after them")]
async fn the_end_is_reported_while_bytes_are_unread() -> Result<()> {
    let (mut near, far) = tcp_pair().await?;
    near.write_u8(7).await.and(near.shutdown().await)?;
    while !far.ready(Interest::READABLE).await?.is_read_closed() {
        tokio::task::yield_now().await;
    }
    Ok(())
}
