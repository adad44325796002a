//! What a descriptor is known to be ready for, and when it stops being so.

use std::fs::File;
use std::io::ErrorKind::{ConnectionRefused, WouldBlock};
use std::io::{Read, Result, Write};
use std::net::Shutdown;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;

use rt_core::{LocalSet, spawn_local, yield_now};
use rt_io::io::{AsyncReadExt, AsyncWriteExt, Interest, Ready};
use rt_io::net::unix::pipe::{OpenOptions, Receiver};
use rt_io::net::{UdpSocket, UnixDatagram, UnixListener, UnixStream};
use socket2::SockRef;

use super::async_fd::register;
use super::pipes::fifo;
use crate::probes::*;

const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// On `current_thread`: polls `future`, which must wait, until it stops being woken for nothing.
pub(super) async fn comes_to_rest(mut future: Pin<&mut impl Future>) -> Arc<Probe> {
    for _ in 0..100 {
        let probe = Probe::pending(future.as_mut());
        yield_now().await;
        if !probe.is_woken() {
            return probe;
        }
    }
    panic!("it spins");
}

#[test]
fn an_accepted_socket_starts_out_ready_both_ways_and_one_of_a_pair_writable() {
    fn now(ready: impl Future<Output = Result<Ready>>) -> Poll<Ready> {
        poll_once(ready).map(Result::unwrap)
    }
    on_one_thread(async {
        let (both, writable) = (Ready::READABLE | Ready::WRITABLE, Ready::WRITABLE);
        let (_client, server) = tcp_pair().await?;
        assert_eq!(now(server.ready(BOTH)), both.into());
        assert_fails(server.try_read(&mut [0]), WouldBlock);
        assert_eq!(now(server.ready(BOTH)), writable.into());

        let folder = tempfile::tempdir()?;
        let listener = UnixListener::bind(folder.path().join("socket"))?;
        let _client = UnixStream::connect_addr(&listener.local_addr()?).await?;
        assert_eq!(now(listener.accept().await?.0.ready(BOTH)), both.into());

        let ((a, b), (c, d)) = (UnixStream::pair()?, UnixDatagram::pair()?);
        let states =
            [now(a.ready(BOTH)), now(b.ready(BOTH)), now(c.ready(BOTH)), now(d.ready(BOTH))];
        assert_eq!(states, [writable.into(); 4]);
        Ok(())
    });
}

async fn write_yield_and_try() -> Result<()> {
    let ((ours, mut peer), (theirs, mut its_peer)) =
        (net::UnixStream::pair()?, net::UnixStream::pair()?);
    theirs.set_nonblocking(true)?;
    let (reader, mut writer) = std::io::pipe()?;
    let (stream, fd) = (UnixStream::from_std(ours)?, register(theirs, BOTH));
    let pipe = Receiver::from_owned_fd(reader.into())?;
    let mut read_fd = || fd.try_io(Interest::READABLE, |mut io| io.read(&mut [0]));
    type TryRead<'a> = dyn FnMut() -> Result<usize> + Send + 'a;
    let readers: [(&mut (dyn Write + Send), &mut TryRead<'_>); 3] = [
        (&mut peer, &mut || stream.try_read(&mut [0])),
        (&mut its_peer, &mut read_fd),
        (&mut writer, &mut || pipe.try_read(&mut [0])),
    ];
    for (peer, try_read) in readers {
        for _ in 0..300 {
            assert_fails(try_read(), WouldBlock);
            peer.write_all(b"a")?;
            yield_now().await;
            assert_eq!(try_read()?, 1);
        }
    }
    Ok(())
}

#[test]
fn after_one_yield_a_try_call_has_what_the_peer_wrote() {
    for runtime in [current_thread(), workers(1), workers(2), workers(20)] {
        runtime.block_on(runtime.spawn(write_yield_and_try())).unwrap().unwrap();
        runtime.block_on(write_yield_and_try()).unwrap();
        let set = LocalSet::new();
        set.block_on(&runtime, write_yield_and_try()).unwrap();
        set.block_on(&runtime, async { spawn_local(write_yield_and_try()).await.unwrap() })
            .unwrap();
    }
}

#[test]
fn a_hang_up_that_is_over_is_cleared_in_every_way_of_reading() {
    for way in 0..5 {
        on_one_thread(async {
            let (_folder, path) = fifo();
            let open = || File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path);
            let fd = register(open()?, Interest::READABLE);
            let pipe = OpenOptions::new().open_receiver(&path)?;
            drop(File::create(&path)?);
            assert!(fd.readable().await?.ready().is_read_closed());
            assert!(pipe.ready(Interest::READABLE).await?.is_read_closed());

            let mut writer = File::create(&path)?;
            let read = || fd.get_ref().read(&mut [0]);
            let mut reading = pin!(async {
                loop {
                    let mut guard = fd.readable().await?;
                    let result = match way {
                        0 => fd.async_io(Interest::READABLE, |_| read()).await,
                        1 => fd.try_io(Interest::READABLE, |_| read()),
                        2 => guard.try_io(|_| read()).unwrap_or(Err(WouldBlock.into())),
                        3 => read().inspect_err(|_| guard.clear_ready()),
                        _ => pipe.readable().await.and_then(|()| pipe.try_io(read)),
                    };
                    if !result.as_ref().is_err_and(|error| error.kind() == WouldBlock) {
                        break result;
                    }
                }
            });
            comes_to_rest(reading.as_mut()).await;
            writer.write_all(b"a")?;
            assert_eq!(reading.await?, 1);
            Ok(())
        });
    }
}

#[test]
fn a_closure_that_blocks_in_spite_of_a_hang_up_waits() {
    on_one_thread(async {
        let (mut ours, mut peer) = UnixStream::pair()?;
        peer.write_all(b"a").await.and(peer.shutdown().await)?;
        let urgent = ours.async_io::<()>(Interest::PRIORITY, || Err(WouldBlock.into()));
        comes_to_rest(pin!(urgent)).await;
        // That did not hide the end from a reader.
        assert_eq!(ours.read_to_end(&mut Vec::with_capacity(64)).await?, 1);

        drop(peer);
        for interest in [Interest::READABLE, Interest::WRITABLE] {
            comes_to_rest(pin!(ours.async_io::<()>(interest, || Err(WouldBlock.into())))).await;
        }
        Ok(())
    });
}

#[test]
fn an_error_is_cleared_once_it_has_been_taken_and_a_read_has_blocked() {
    on_one_thread(async {
        let socket = UdpSocket::bind(ANY_PORT).await?;
        let _deaf = refuse(&socket)?;
        socket.send(b"a").await?;
        socket.ready(Interest::ERROR).await?;
        assert_fails(socket.try_recv(&mut [0]), ConnectionRefused);
        assert_fails(socket.try_recv(&mut [0]), WouldBlock);
        Probe::pending(pin!(socket.ready(Interest::READABLE | Interest::ERROR)));
        Ok(())
    });
}

#[test]
fn a_read_that_blocks_neither_hides_nor_spins_on_an_entry_in_the_error_queue() {
    on_one_thread(async {
        let socket = UdpSocket::bind(ANY_PORT).await?;
        let (fd, on) = (std::os::fd::AsRawFd::as_raw_fd(&socket), 1_i32);
        // SAFETY: the call reads the four bytes of `on`.
        let set = unsafe {
            libc::setsockopt(fd, libc::SOL_IP, libc::IP_RECVERR, (&raw const on).cast(), 4)
        };
        assert_eq!(set, 0);
        let _deaf = refuse(&socket)?;
        socket.send(b"a").await?;
        assert_fails(socket.recv(&mut [0]).await, ConnectionRefused);
        comes_to_rest(pin!(socket.recv(&mut [0]))).await;
        assert!(poll_once(socket.ready(Interest::ERROR)).is_ready());
        Ok(())
    });
}

#[test]
fn a_datagram_socket_that_is_shut_down_for_reading_gives_what_it_has_and_then_zero() {
    on_one_thread(async {
        let ((a, b), mut buf) = (UnixDatagram::pair()?, [0]);
        let mut waiting = pin!(a.recv_from(&mut buf));
        let probe = comes_to_rest(waiting.as_mut()).await;
        a.send(b"a").await?;
        a.shutdown(Shutdown::Read)?;
        SockRef::from(&b).shutdown(Shutdown::Read)?;
        yield_now().await;
        assert!(probe.is_woken());
        assert!(matches!(poll_once(waiting), Poll::Ready(Ok((0, from))) if from.is_unnamed()));
        for count in [1, 0, 0] {
            assert_eq!(poll_once(b.recv(&mut [0])).map(Result::unwrap), count.into());
        }
        Ok(())
    });
}
