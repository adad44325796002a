use std::io::ErrorKind::{AddrInUse, ConnectionRefused, ConnectionReset, InvalidInput, WouldBlock};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rt_io::net::{TcpListener, TcpSocket, TcpStream, lookup_host};

use crate::probes::*;

#[test]
fn both_ends_agree_on_their_addresses() {
    everywhere(async || {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let addr = listener.local_addr()?;
        let client = TcpStream::connect(("127.0.0.1", addr.port())).await?;
        let (server, peer) = listener.accept().await?;
        assert_eq!((client.peer_addr()?, server.local_addr()?), (addr, addr));
        assert_eq!((client.local_addr()?, server.peer_addr()?), (peer, peer));
        assert_fails(TcpListener::bind(addr).await, AddrInUse);
        Ok(())
    });
}

#[test]
fn connect_tries_each_address_and_reports_the_last_failure() {
    everywhere(async || {
        let deaf = TcpSocket::new_v4()?;
        deaf.bind(ANY_PORT.parse().unwrap())?;
        let listener = TcpListener::bind(ANY_PORT).await?;
        let addrs = [deaf.local_addr()?, listener.local_addr()?];
        assert_eq!(TcpStream::connect(&addrs[..]).await?.peer_addr()?, addrs[1]);
        assert_fails(TcpStream::connect(&addrs[..1]).await, ConnectionRefused);
        assert_fails(TcpStream::connect(&addrs[..0]).await, InvalidInput);
        Ok(())
    });
}

#[test]
fn names_are_looked_up_and_numbers_need_no_runtime() {
    everywhere(async || {
        let is_home = |addr: SocketAddr| addr.ip().is_loopback() && addr.port() == 7;
        assert!(lookup_host("localhost:7").await?.next().is_some_and(is_home));
        assert!(lookup_host((String::from("localhost"), 7)).await?.next().is_some_and(is_home));
        assert_fails(lookup_host("localhost").await.map(drop), InvalidInput);
        assert_fails(lookup_host("localhost:65536").await.map(drop), InvalidInput);
        Ok(())
    });
    let found = futures::executor::block_on(lookup_host(("::1", 7))).unwrap();
    assert_eq!(found.collect::<Vec<_>>(), ["[::1]:7".parse().unwrap()]);
}

#[test]
fn a_dropped_accept_loses_no_connection_and_keeps_no_waker() {
    everywhere(async || {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let dropped_early = Probe::pending(pin!(listener.accept()));
        assert!(!dropped_early.is_held());

        let mut dropped_when_woken = Box::pin(listener.accept());
        let probe = Probe::pending(dropped_when_woken.as_mut());
        let client = TcpStream::connect(listener.local_addr()?).await?;
        probe.woken().await;
        drop(dropped_when_woken);
        assert_eq!(listener.accept().await?.1, client.local_addr()?);
        Ok(())
    });
}

#[test]
fn many_tasks_accept_from_one_listener() {
    everywhere(async || {
        let listener = Arc::new(TcpListener::bind(ANY_PORT).await?);
        let (mut acceptors, mut clients) = (rt_core::JoinSet::new(), Vec::new());
        for listener in std::iter::repeat_n(Arc::clone(&listener), 20) {
            acceptors.spawn(async move { listener.accept().await.unwrap().1 });
        }
        for _ in 0..20 {
            clients.push(TcpStream::connect(listener.local_addr()?).await?);
        }
        let peers = acceptors.join_all().await;
        assert!(clients.iter().all(|client| peers.contains(&client.local_addr().unwrap())));
        Ok(())
    });
}

#[test]
fn peeking_leaves_the_bytes() {
    everywhere(async || {
        let (client, mut server) = tcp_pair().await?;
        let mut buf = [0; 8];
        Probe::pending(pin!(server.peek(&mut buf)));
        client.try_write(b"abc")?;
        assert_eq!(server.peek(&mut buf).await?, 3);
        assert_eq!(server.split().0.peek(&mut buf[3..]).await?, 3);
        assert_eq!(server.try_read(&mut buf[6..])?, 2);
        assert_eq!(&buf, b"abcabcab");
        Ok(())
    });
}

#[test]
fn a_blocking_socket_is_made_non_blocking() {
    everywhere(async || {
        let listener = std::net::TcpListener::bind(ANY_PORT)?;
        let addr = listener.local_addr()?;
        let listener = TcpListener::try_from(listener)?;
        Probe::pending(pin!(listener.accept()));
        let stream = TcpStream::from_std(std::net::TcpStream::connect(addr)?)?;
        assert_fails(stream.try_read(&mut [0]), WouldBlock);
        assert_eq!(stream.into_std()?.peer_addr()?, addr);
        Ok(())
    });
}

#[test]
fn options_reach_the_kernel_and_the_connection() {
    everywhere(async || {
        let (listening, socket) = (TcpSocket::new_v4()?, TcpSocket::new_v4()?);
        listening.bind(ANY_PORT.parse().unwrap())?;
        let listener = listening.listen(u32::MAX)?;
        let flags = |s: &TcpSocket| [s.keepalive(), s.reuseaddr(), s.nodelay()].map(Result::unwrap);
        let setters = [TcpSocket::set_keepalive, TcpSocket::set_reuseaddr, TcpSocket::set_nodelay];
        for (index, set) in setters.into_iter().enumerate() {
            set(&socket, true)?;
            assert_eq!(flags(&socket), std::array::from_fn(|flag| flag <= index));
        }
        #[cfg(unix)]
        assert!(!socket.reuseport()? && socket.set_reuseport(true).and(socket.reuseport())?);
        socket.set_send_buffer_size(20_000)?;
        socket.set_recv_buffer_size(30_000)?;
        let sizes =
            [20_000, 30_000].map(|size| if cfg!(target_os = "linux") { 2 * size } else { size });
        assert_eq!([socket.send_buffer_size()?, socket.recv_buffer_size()?], sizes);
        #[cfg(unix)]
        assert_eq!(socket.set_tos_v4(16).and(socket.tos_v4())?, 16);
        #[cfg(target_os = "linux")]
        assert_eq!(socket.device()?, None);
        socket.set_zero_linger()?;

        let client = socket.connect(listener.local_addr()?).await?;
        client.set_ttl(9)?;
        assert_eq!((client.nodelay()?, client.ttl()?), (true, 9));
        assert_eq!(client.linger()?, Some(Duration::ZERO));
        let (server, _) = listener.accept().await?;
        drop(client);
        // Wine closes the connection in the usual way.
        if !cfg!(rt_wine) {
            assert_fails(server.peek(&mut [0]).await, ConnectionReset);
        }
        Ok(())
    });
}
