//! UDP and Unix datagram sockets.

use std::future::poll_fn;
use std::io::ErrorKind::{
    AddrInUse, BrokenPipe, ConnectionRefused, InvalidInput, NotConnected, NotFound, WouldBlock,
};
use std::io::Result;
use std::net::{Shutdown, SocketAddr};
use std::pin::pin;

use tokio::io::{Interest, ReadBuf};
use tokio::net::*;

use crate::probes::*;

async fn udp() -> Result<(UdpSocket, SocketAddr)> {
    let socket = UdpSocket::bind(ANY_PORT).await?;
    let addr = socket.local_addr()?;
    Ok((socket, addr))
}

async fn udp_pair() -> Result<(UdpSocket, UdpSocket)> {
    let ((a, to_a), (b, to_b)) = (udp().await?, udp().await?);
    a.connect(to_b).await.and(b.connect(to_a).await)?;
    Ok((a, b))
}

/// Each call gives `$count` bytes of a new message from `$a`, and leaves `$b` empty.
macro_rules! takes {
    ($a:ident, $b:ident; $($count:literal: $call:expr;)*) => {$(
        $a.send(b"abc").await.and($b.readable().await)?;
        assert_eq!($call, $count, stringify!($call));
        assert_fails($b.try_recv(&mut [0]), WouldBlock);
    )*};
}

macro_rules! suite {
    ($name:ident, $socket:ident, $pair:expr) => {
        mod $name {
            use super::*;

            #[tokio::test]
            async fn every_receive_takes_one_message_and_loses_what_does_not_fit() -> Result<()> {
                let ((a, b), mut buf, mut grown) = ($pair?, [0; 2], Vec::with_capacity(64));
                takes! { a, b;
                    0: cut_short(b.recv(&mut []).await, 0)?;
                    2: cut_short(b.recv(&mut buf).await, 2)?;
                    2: cut_short(b.recv_from(&mut buf).await.map(|got| got.0), 2)?;
                    2: cut_short(b.try_recv(&mut buf), 2)?;
                    2: cut_short(b.try_recv_from(&mut buf).map(|got| got.0), 2)?;
                    3: b.recv_buf(&mut grown).await?;
                    3: b.recv_buf_from(&mut grown).await?.0;
                    3: b.try_recv_buf(&mut grown)?;
                    3: b.try_recv_buf_from(&mut grown)?.0;
                }
                assert_eq!((&buf, grown), (b"ab", b"abc".repeat(4)));

                poll_fn(|cx| a.poll_send_ready(cx)).await?;
                assert_eq!((a.try_send(b"")?, poll_fn(|cx| a.poll_send(cx, b"z")).await?), (0, 1));
                let mut filled = ReadBuf::new(&mut buf);
                poll_fn(|cx| b.poll_recv(cx, &mut filled)).await?;
                assert_eq!(filled.filled(), b"");
                poll_fn(|cx| b.poll_recv_from(cx, &mut filled)).await?;
                assert_eq!(filled.filled(), b"z");
                Ok(())
            }

            #[tokio::test]
            async fn a_dropped_receive_takes_nothing_and_the_latest_poll_is_woken() -> Result<()> {
                let ((a, b), mut buf) = ($pair?, [0]);
                let early = Probe::left_by(|cx| b.poll_recv(cx, &mut ReadBuf::new(&mut [0])));
                let late = Probe::left_by(|cx| b.poll_recv_ready(cx));
                let mut dropped = Box::pin(b.recv(&mut buf));
                let waiting = Probe::pending(dropped.as_mut());
                a.send(b"a").await?;
                late.woken().await;
                drop(dropped);
                assert!(waiting.is_woken() && !early.is_woken());
                assert_eq!(b.async_io(Interest::READABLE, || Ok(7)).await?, 7);
                assert_eq!(b.try_io(Interest::READABLE, || Ok(7))?, 7);
                assert_eq!(b.recv(&mut buf).await?, 1);
                Ok(())
            }

            #[tokio::test]
            async fn it_goes_to_std_non_blocking_and_comes_back() -> Result<()> {
                let (a, b) = $pair?;
                let (text, std) = (format!("{a:?}"), a.into_std()?);
                assert!(is_nonblocking(&std) && text.contains(&format!("{std:?}")));
                b.send(b"a").await?;
                let a = $socket::try_from(std)?;
                assert!(a.recv(&mut [0]).await? == 1 && a.take_error()?.is_none());
                Ok(())
            }
        }
    };
}

suite!(udp_sockets, UdpSocket, udp_pair().await);
#[cfg(unix)]
suite!(unix_sockets, UnixDatagram, UnixDatagram::pair());

#[tokio::test]
async fn udp_sends_to_the_first_address_and_hears_only_its_peer() -> Result<()> {
    let ((a, to_a), (b, to_b), (c, to_c)) = (udp().await?, udp().await?, udp().await?);
    assert_fails(a.peer_addr(), NotConnected);
    #[cfg(unix)]
    assert_eq!(a.send(b"a").await.unwrap_err().raw_os_error(), Some(libc::EDESTADDRREQ));
    assert_fails(a.send_to(b"a", &[to_b][..0]).await, InvalidInput);
    assert_fails(UdpSocket::bind(to_a).await, AddrInUse);
    assert!(a.send_to(b"a", ("::1", to_b.port())).await.is_err());
    b.connect(to_a).await?;
    assert_eq!(b.peer_addr()?, to_a);
    c.send_to(b"unheard", to_b).await?;
    a.send_to(b"a", &[to_b, to_c][..]).await?;
    a.try_send_to(b"bc", to_b).and(poll_fn(|cx| a.poll_send_to(cx, b"def", to_b)).await)?;
    for count in 1..=3 {
        assert_eq!(b.recv_from(&mut [0; 8]).await?, (count, to_a));
    }
    assert_fails(c.try_recv(&mut [0]), WouldBlock);
    Ok(())
}

#[tokio::test]
async fn every_udp_peek_leaves_the_whole_message() -> Result<()> {
    let ((a, b), mut buf) = (udp_pair().await?, [0; 4]);
    let from = a.local_addr()?;
    assert_fails(b.try_peek_sender(), WouldBlock);
    a.send(b"ab").await?;
    let senders =
        [b.peek_sender().await?, b.try_peek_sender()?, poll_fn(|cx| b.poll_peek_sender(cx)).await?];
    assert_eq!(senders, [from; 3]);
    assert_eq!((cut_short(b.peek(&mut buf[..1]).await, 1)?, b.try_peek(&mut buf)?), (1, 2));
    assert_eq!([b.peek_from(&mut buf).await?, b.try_peek_from(&mut buf)?], [(2, from); 2]);
    let mut filled = ReadBuf::new(&mut buf);
    poll_fn(|cx| b.poll_peek(cx, &mut filled)).await?;
    assert_eq!(poll_fn(|cx| b.poll_peek_from(cx, &mut filled)).await?, from);
    assert_eq!(filled.filled(), b"abab");
    assert_eq!(b.recv(&mut buf).await?, 2);
    Ok(())
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_refused_udp_message_is_an_error_of_the_next_call() -> Result<()> {
    let ((socket, _), (deaf, to_deaf)) = (udp().await?, udp().await?);
    deaf.connect(to_deaf).await.and(socket.connect(to_deaf).await)?;
    let mut buf = [0];
    let mut waiting = pin!(socket.recv(&mut buf));
    Probe::pending(waiting.as_mut());
    socket.send(b"a").await?;
    assert_fails(waiting.await, ConnectionRefused);
    // This also clears the error's readiness.
    assert!(poll_once(socket.recv(&mut [0])).is_pending());
    socket.send(b"a").await.and(socket.ready(Interest::ERROR).await)?;
    assert_fails(socket.send(b"a").await, ConnectionRefused);
    Ok(())
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_unix_socket_has_a_path_that_outlives_it_or_has_no_name() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [path, other] = &["a", "b"].map(|name| folder.path().join(name));
    let (named, unnamed) = (UnixDatagram::bind(path)?, UnixDatagram::unbound()?);
    assert!(named.local_addr()?.as_pathname() == Some(path) && unnamed.local_addr()?.is_unnamed());
    assert_fails(unnamed.peer_addr(), NotConnected);
    assert_fails(unnamed.send(b"a").await, NotConnected);
    assert_fails(unnamed.send_to(b"a", other).await, NotFound);
    unnamed.try_send_to(b"a", path)?;
    assert!(named.recv_from(&mut [0]).await?.1.is_unnamed());
    poll_fn(|cx| named.poll_send_to(cx, b"a", path)).await?;
    assert_eq!(named.recv_from(&mut [0]).await?.1.as_pathname(), Some(&**path));
    unnamed.connect(path)?;
    assert_eq!(unnamed.peer_addr()?.as_pathname(), Some(&**path));
    drop(named);
    assert_fails(UnixDatagram::bind(path), AddrInUse);
    Ok(())
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_unix_pair_starts_writable_waits_for_room_and_can_be_shut_down() -> Result<()> {
    let (a, b) = UnixDatagram::pair()?;
    assert!(poll_once(a.writable()).is_ready() && poll_once(a.readable()).is_pending());
    let queued = fill(|buf| a.try_send(&buf[..1]));
    let mut send = pin!(a.send(b"a"));
    Probe::pending(send.as_mut());
    for _ in 0..queued {
        b.recv(&mut [0]).await?;
    }
    assert_eq!(send.await?, 1);
    a.shutdown(Shutdown::Write)?;
    assert_fails(a.send(b"a").await, BrokenPipe);
    Ok(())
}
