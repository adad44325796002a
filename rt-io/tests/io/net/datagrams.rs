use std::future::poll_fn;
use std::io::ErrorKind::{ConnectionRefused, InvalidInput, WouldBlock};
use std::mem::MaybeUninit;
use std::pin::pin;

use rt_io::io::ReadBuf;
use rt_io::net::*;

use crate::probes::*;

async fn udp_pair() -> std::io::Result<(UdpSocket, UdpSocket)> {
    let (a, b) = (UdpSocket::bind(ANY_PORT).await?, UdpSocket::bind(ANY_PORT).await?);
    a.connect(b.local_addr()?).await?;
    b.connect(a.local_addr()?).await?;
    Ok((a, b))
}

/// The count for a message of which only `fitted` bytes did. Windows gives an error in its place.
fn cut_short(result: std::io::Result<usize>, fitted: usize) -> std::io::Result<usize> {
    const WSAEMSGSIZE: i32 = 10040;
    if cfg!(windows) {
        assert_eq!(result.unwrap_err().raw_os_error(), Some(WSAEMSGSIZE));
        return Ok(fitted);
    }
    result
}

macro_rules! keeps_messages_apart {
    ($name:ident, $pair:expr) => {
        #[test]
        fn $name() {
            everywhere(async || {
                let ((a, b), mut buf) = ($pair, [0; 4]);
                assert_fails(b.try_recv(&mut buf), WouldBlock);
                let dropped = Probe::pending(pin!(b.recv(&mut buf)));
                assert!(!dropped.is_held());
                a.send(b"a").await?;
                a.try_send(b"")?;
                poll_fn(|cx| a.poll_send(cx, b"too long")).await?;
                a.send(b"bc").await?;
                a.send(b"def").await?;
                assert_eq!((b.recv(&mut buf).await?, buf[0]), (1, b'a'));
                assert_eq!(b.recv_from(&mut buf).await?.0, 0);
                assert_eq!((cut_short(b.recv(&mut buf).await, 4)?, &buf), (4, b"too "));
                let mut appended = b"a".to_vec();
                assert_eq!((b.recv_buf(&mut appended).await?, &appended[..]), (2, &b"abc"[..]));
                let mut space = [MaybeUninit::uninit(); 8];
                let mut buf = ReadBuf::uninit(&mut space);
                poll_fn(|cx| b.poll_recv_from(cx, &mut buf)).await?;
                assert_eq!((buf.filled(), buf.initialized().len()), (&b"def"[..], 3));
                Ok(())
            });
        }
    };
}

keeps_messages_apart!(udp_keeps_messages_apart, udp_pair().await?);
#[cfg(unix)]
keeps_messages_apart!(unix_datagrams_keep_messages_apart, UnixDatagram::pair()?);

#[test]
fn peeking_leaves_the_message_and_tells_its_sender() {
    everywhere(async || {
        let (a, b) = (UdpSocket::bind(ANY_PORT).await?, UdpSocket::bind(ANY_PORT).await?);
        let (sender, mut buf) = (a.local_addr()?, [0; 8]);
        assert_fails(a.send_to(b"abc", &[sender][..0]).await, InvalidInput);
        assert_fails(b.try_peek_sender(), WouldBlock);
        a.send_to(b"abc", b.local_addr()?.to_string()).await?;
        assert_eq!(b.peek_sender().await?, sender);
        assert_eq!(poll_fn(|cx| b.poll_peek_sender(cx)).await?, sender);
        assert_eq!((cut_short(b.peek(&mut buf[..2]).await, 2)?, b.try_peek(&mut buf)?), (2, 3));
        assert_eq!(b.try_recv_from(&mut buf)?, (3, sender));
        assert_fails(b.try_peek_from(&mut buf), WouldBlock);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_error_wakes_a_receiver_and_the_socket_lives_on() {
    everywhere(async || {
        let (socket, mut buf) = (UdpSocket::bind(ANY_PORT).await?, [0; 8]);
        let _deaf = refuse(&socket)?;
        let mut readable = pin!(socket.readable());
        let probe = Probe::pending(readable.as_mut());
        socket.send(b"a").await?;
        probe.woken().await;
        assert_fails(socket.recv(&mut buf).await, ConnectionRefused);
        let dropped = Probe::pending(pin!(socket.recv(&mut buf)));
        assert!(!dropped.is_held());
        socket.connect(socket.local_addr()?).await?;
        socket.send(b"bc").await?;
        assert_eq!(socket.recv(&mut buf).await?, 2);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_sender_waits_for_room() {
    everywhere(async || {
        let (a, b) = UnixDatagram::pair()?;
        let queued = fill(|buf| a.try_send(&buf[..1]));
        let mut send = pin!(a.send(b"z"));
        let probe = Probe::pending(send.as_mut());
        for _ in 0..queued {
            b.recv(&mut [0]).await?;
        }
        probe.woken().await;
        assert_eq!(send.await?, 1);
        Ok(())
    });
}

#[test]
fn udp_options_reach_the_kernel() {
    everywhere(async || {
        let socket = UdpSocket::bind(ANY_PORT).await?;
        socket.set_broadcast(true)?;
        socket.set_multicast_loop_v4(false)?;
        socket.set_multicast_ttl_v4(3)?;
        socket.set_ttl(9)?;
        let socket = socket.into_std()?;
        assert_eq!((socket.broadcast()?, socket.multicast_loop_v4()?), (true, false));
        assert_eq!((socket.multicast_ttl_v4()?, socket.ttl()?), (3, 9));
        Ok(())
    });
}
