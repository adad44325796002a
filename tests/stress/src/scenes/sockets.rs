//! Bytes come back as they were sent, over loopback, pipes and memory.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy, duplex, split};
use tokio::net::unix::pipe::pipe;
use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixStream};

use super::bytes::{self, Reader, Writer};
use crate::actor::{Actor, Pact, wait};
use crate::plan::spread;

type End = (Reader, Writer);

/// The two halves of the client's socket, and the server's, may each be on a different runtime.
pub async fn echo(mut me: Actor) {
    let length = spread(&mut me.plot, 9) * me.rounds() as usize;
    let ends = connect(&mut me, length).await;
    let ((mut reader, mut writer), (requests, mut replies)) = me.need(ends);
    // The socket stays open while either half lives, so one's death would not release the other.
    let pact = Pact::default();
    let server = me.cast("server", |me| async move {
        let copied = copy(&mut BufReader::new(requests), &mut replies).await;
        let closed = replies.shutdown().await;
        me.need(closed.and(copied))
    });
    let writer = me.cast("writer", |mut me| {
        pact.bind(async move {
            let mut written = 0;
            while written < length {
                let result = bytes::write_some(&mut me, &mut writer, written, length).await;
                written += me.need(result);
            }
            me.digress().await;
            let closed = writer.shutdown().await;
            me.need(closed);
            written as u64
        })
    });
    let reader = me.cast("reader", |mut me| {
        pact.bind(async move { bytes::read_all(&mut me, &mut reader).await as u64 })
    });
    let moved = me.join_all(vec![server, writer, reader]).await;
    assert!(moved.is_none_or(|moved| moved == 3 * length as u64));
    me.note(format_args!("moved {moved:?}"));
}

async fn connect(me: &mut Actor, length: usize) -> io::Result<(End, End)> {
    fn end<R, W>((reader, writer): (R, W)) -> End
    where
        R: AsyncRead + Send + Unpin + 'static,
        W: AsyncWrite + Send + Unpin + 'static,
    {
        (Box::new(reader), Box::new(writer))
    }

    Ok(match me.plot.u8(..4) {
        0 => {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let address = listener.local_addr()?;
            let accept = async { wait!(me, listener.accept()) };
            let ((server, _), client) = tokio::try_join!(accept, TcpStream::connect(address))?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            (end(client.into_split()), end(server.into_split()))
        }
        1 => {
            let (client, server) = UnixStream::pair()?;
            (end(client.into_split()), end(split(server)))
        }
        2 => {
            let ((up, requests), (down, replies)) = (pipe()?, pipe()?);
            (end((replies, up)), end((requests, down)))
        }
        _ => {
            let (client, server) = duplex(spread(&mut me.plot, 12).max(length / 500));
            (end(split(client)), end(split(server)))
        }
    })
}

/// One datagram is in flight at a time, so the kernel has no cause to drop any.
pub async fn datagrams(mut me: Actor) {
    let (rounds, pact) = (me.rounds().min(300), Pact::default());
    // Each player keeps both open, so that nothing is ever sent to a port that has been given up.
    let sockets = Arc::new(me.need(datagram_pair().await));
    let players = me.cast_many("player", 2, |mut me, side| {
        let sockets = sockets.clone();
        pact.bind(async move {
            let socket = &sockets[side as usize];
            for round in 0..rounds {
                me.digress().await;
                let (ball, mut buffer) = (bytes::piece(round as usize, 8), [0; 16]);
                if round % 2 == side {
                    let sent = wait!(me, socket.send(ball));
                    me.need(sent);
                } else {
                    let received = wait!(me, socket.recv(&mut buffer));
                    assert_eq!(&buffer[..me.need(received)], ball);
                }
            }
            rounds
        })
    });
    let played = me.join_all(players).await;
    me.note(format_args!("played {played:?}"));
}

async fn datagram_pair() -> io::Result<[UdpSocket; 2]> {
    let any_port = (Ipv4Addr::LOCALHOST, 0);
    let (left, right) = (UdpSocket::bind(any_port).await?, UdpSocket::bind(any_port).await?);
    left.connect(right.local_addr()?).await?;
    right.connect(left.local_addr()?).await?;
    Ok([left, right])
}
