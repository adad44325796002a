//! A Unix peer that has no room, which the kernel does not report as it does for other sockets.

use std::future::poll_fn;
use std::io::ErrorKind::ConnectionRefused;
use std::io::Result;
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::pin::pin;

use futures::future::{Either, try_join, try_join_all};
use rt_core::is_rt_shutdown_err;
use rt_io::net::{UnixDatagram, UnixListener, UnixSocket, UnixStream};
use tempfile::TempDir;

use super::readiness::comes_to_rest;
use crate::probes::*;

pub fn listener(backlog: u32) -> Result<(TempDir, PathBuf, UnixListener)> {
    let (folder, socket) = (tempfile::tempdir()?, UnixSocket::new_stream()?);
    let path = folder.path().join("socket");
    socket.bind(&path)?;
    Ok((folder, path, socket.listen(backlog)?))
}

/// A receiver whose queue is full, and how many messages that took.
fn full_receiver(path: &Path) -> Result<(net::UnixDatagram, usize)> {
    let receiver = net::UnixDatagram::bind(path)?;
    // Each has a new sender, whose own buffer is never the limit.
    let send = |bytes: &[u8]| {
        let sender = net::UnixDatagram::unbound()?;
        sender.set_nonblocking(true).and_then(|()| sender.send_to(&bytes[..1], path))
    };
    Ok((receiver, fill(send)))
}

#[test]
#[cfg(not(rt_portable))]
fn connects_wait_for_room_in_the_backlog() {
    everywhere(async || {
        let (_folder, path, listener) = listener(2)?;
        let (path, addr) = (&path, &listener.local_addr()?);
        let connects = try_join_all((0..12).map(async |number| match number % 3 {
            0 => UnixStream::connect(path).await,
            1 => UnixStream::connect_addr(addr).await,
            _ => UnixSocket::new_stream()?.connect(path).await,
        }));
        let (clients, _) =
            try_join(connects, try_join_all((0..12).map(|_| listener.accept()))).await?;
        clients.iter().try_for_each(|client| client.peer_addr().map(drop))
    });
}

#[test]
#[cfg(not(rt_portable))]
fn a_waiting_connect_rests_leaves_nothing_if_dropped_and_fails_with_its_listener() {
    on_one_thread(async {
        let (_folder, path, listener) = listener(0)?;
        let _first = UnixStream::connect(&path).await?;
        let dropped = comes_to_rest(pin!(UnixStream::connect(&path))).await;
        assert!(!dropped.is_held());
        listener.accept().await?;
        assert!(poll_once(listener.accept()).is_pending());

        let _second = UnixStream::connect(&path).await?;
        let mut third = pin!(UnixStream::connect(&path));
        comes_to_rest(third.as_mut()).await;
        drop(listener);
        assert_fails(third.await, ConnectionRefused);
        Ok(())
    });
}

#[test]
#[cfg(rt_portable)]
fn a_full_backlog_refuses_a_connect() {
    everywhere(async || {
        let (_folder, path, listener) = listener(0)?;
        let _first = UnixStream::connect(&path).await?;
        assert_fails(UnixStream::connect(&path).await, ConnectionRefused);
        listener.accept().await.and(UnixStream::connect(&path).await).map(drop)
    });
}

#[test]
fn a_datagram_rests_until_its_receiver_has_room_or_is_gone() {
    for (way, receiver_stays) in (0..3).flat_map(|way| [(way, true), (way, false)]) {
        on_one_thread(async {
            let folder = tempfile::tempdir()?;
            let path = &folder.path().join("socket");
            let ((receiver, queued), sender) = (full_receiver(path)?, UnixDatagram::unbound()?);
            let mut send = pin!(match way {
                0 => Either::Left(sender.send_to(b"z", path)),
                1 => Either::Right(Either::Left(poll_fn(|cx| sender.poll_send_to(cx, b"z", path)))),
                _ =>
                    Either::Right(Either::Right(sender.connect(path).map(|()| sender.send(b"z"))?)),
            });
            let probe = comes_to_rest(send.as_mut()).await;
            if receiver_stays {
                (0..queued).try_for_each(|_| receiver.recv(&mut [0]).map(drop))?;
                probe.woken().await;
                assert_eq!(send.await?, 1);
            } else {
                drop(receiver);
                probe.woken().await;
                assert_fails(send.await, ConnectionRefused);
            }
            Ok(())
        });
    }
}

#[test]
fn a_full_receiver_holds_up_no_datagram_for_another() {
    on_one_thread(async {
        let folder = tempfile::tempdir()?;
        let [full, free] = ["full", "free"].map(|name| folder.path().join(name));
        let _receivers = (full_receiver(&full)?, net::UnixDatagram::bind(&free)?);
        let sender = UnixDatagram::unbound()?;
        let mut held_up = pin!(sender.send_to(b"a", &full));
        comes_to_rest(held_up.as_mut()).await;
        comes_to_rest(pin!(poll_fn(|cx| sender.poll_send_to(cx, b"a", &full)))).await;
        poll_fn(|cx| sender.poll_send_to(cx, b"a", &free)).await?;
        sender.send_to(b"a", &free).await.map(drop)
    });
}

#[test]
#[cfg(not(rt_portable))]
fn shutdown_ends_a_wait_for_a_full_peer() {
    for runtime in both_flavours() {
        let context = runtime.enter();
        let (folder, path, _listener) = listener(0).unwrap();
        let (_first, target) = (net::UnixStream::connect(&path), folder.path().join("full"));
        let (_receiver, sender) = (full_receiver(&target), UnixDatagram::unbound().unwrap());
        let mut connect = pin!(UnixStream::connect(&path));
        let mut send = pin!(sender.send_to(b"a", &target));
        let probes = [Probe::pending(connect.as_mut()), Probe::pending(send.as_mut())];
        drop(context);
        drop(runtime);
        assert!(probes.iter().all(|probe| probe.is_woken()));
        assert!(is_rt_shutdown_err(&block_on(connect).unwrap_err()));
        assert!(is_rt_shutdown_err(&block_on(send).unwrap_err()));
    }
}
