//! Calls on the two ends of a pipe. The program counts what is in it, and so never waits in vain.

use std::io::{ErrorKind, IoSlice};
use std::os::fd::OwnedFd;

use fastrand::Rng;
use futures::FutureExt;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{self, OpenOptions, Receiver, Sender};

use super::notes::{Bytes, note, one_of, outcome};
use super::scratch::Scratch;
use super::{ON_RT, random_bytes, sys};
use crate::plan::spread;

/// A pipe holds at least a page, so no write waits while fewer bytes than this have been written.
const ROOM: usize = 4096;

pub async fn play(mut rng: Rng) {
    let rng = &mut rng;
    let (mut sender, mut receiver) = connect(rng).unwrap();
    for _ in 0..rng.u32(1..4) {
        let unread = small_calls(rng, &mut sender, &mut receiver).await;
        (sender, receiver) = bulk(rng, sender, receiver, unread).await;
    }
    if rng.u8(..3) == 0 {
        drop(receiver);
        one_of!(rng, outcome, {
            1 => sender.write(b"unread").await,
            1 => try_write(&sender, b"unread").await,
        });
        return;
    }
    let last = random_bytes(rng, 10);
    sender.write_all(&last).await.unwrap();
    let reading = tokio::spawn(async move {
        let mut bytes = Vec::new();
        receiver.read_to_end(&mut bytes).await.map(|_| Bytes(bytes))
    });
    // Only on rt does `shutdown` close a pipe.
    let shut_down = rng.bool();
    if shut_down {
        sender.shutdown().await.unwrap();
    }
    let _kept = (shut_down && ON_RT).then_some(sender);
    note(format_args!("to the end: {}", outcome(reading.await.unwrap())));
}

fn connect(rng: &mut Rng) -> io::Result<(Sender, Receiver)> {
    let (scratch, options) = (Scratch::new(), OpenOptions::new());
    let (fifo, file) = (scratch.path("fifo"), scratch.path("file"));
    sys::make_fifo(&fifo);
    std::fs::write(&file, "")?;
    one_of!(rng, outcome, {
        1 => options.open_sender(&fifo).map(drop),
        1 => options.open_sender(&file).map(drop),
        1 => options.open_receiver(&file).map(drop),
        1 => options.open_receiver(scratch.path("missing")).map(drop),
        1 => Sender::from_owned_fd(std::io::pipe()?.0.into()).map(drop),
        1 => Receiver::from_owned_fd(std::io::pipe()?.1.into()).map(drop),
    });
    let adopt = |sender: OwnedFd, receiver: OwnedFd| {
        Ok((Sender::from_owned_fd(sender)?, Receiver::from_owned_fd(receiver)?))
    };
    match rng.u8(..4) {
        0 => pipe::pipe(),
        1 => std::io::pipe().and_then(|(receiver, sender)| adopt(sender.into(), receiver.into())),
        2 => {
            let (sender, receiver) = pipe::pipe()?;
            adopt(sender.into_blocking_fd()?, receiver.into_nonblocking_fd()?)
        }
        _ => {
            let receiver = options.open_receiver(&fifo)?;
            Ok((options.open_sender(&fifo)?, receiver))
        }
    }
}

/// Starts with an empty pipe, and gives how many bytes it leaves there.
async fn small_calls(rng: &mut Rng, sender: &mut Sender, receiver: &mut Receiver) -> usize {
    let (mut written, mut read) = (0, 0);
    for _ in 0..rng.u32(..30) {
        let ([a, b], mut room) = ([8, 5].map(|n| random_bytes(rng, n)), vec![0; spread(rng, 8)]);
        if rng.bool() && written + a.len() + b.len() < ROOM {
            let mut count = |count: usize| (written += count, count).1;
            one_of!(rng, outcome, {
                3 => sender.write(&a).await.map(&mut count),
                2 => sender.write_vectored(&[&a[..], &b].map(IoSlice::new)).await.map(&mut count),
                2 => try_write(sender, &a).await.map(&mut count),
                1 => sender.flush().await,
            });
        } else if read == written {
            one_of!(rng, outcome, {
                1 => receiver.try_read(&mut room),
                1 => receiver.read(&mut room).now_or_never().transpose(),
            });
        } else {
            let mut count = |count: usize| (read += count, count).1;
            one_of!(rng, outcome, {
                2 => receiver.read(&mut room).await.map(&mut count),
                1 => receiver.read_buf(&mut &mut room[..]).await.map(&mut count),
                2 => try_read(receiver, &mut room).await.map(&mut count),
            });
            note(format_args!("  leaves {:?}", Bytes(room)));
        }
    }
    written - read
}

/// Sends more than the pipe holds, from another task, and leaves the pipe empty.
async fn bulk(
    rng: &mut Rng,
    mut sender: Sender,
    mut receiver: Receiver,
    unread: usize,
) -> (Sender, Receiver) {
    let (sent, piece) = (random_bytes(rng, 19), 256 * spread(rng, 9));
    let mut received = vec![0; unread + sent.len()];
    let writing = tokio::spawn(async move { (sender.write_all(&sent).await, sender, sent) });
    for piece in received.chunks_mut(piece) {
        receiver.read_exact(piece).await.unwrap();
    }
    let (result, sender, sent) = writing.await.unwrap();
    assert!(received[unread..] == sent, "a pipe changed its bytes");
    note(format_args!("bulk: {}", outcome(result.map(|()| Bytes(received)))));
    (sender, receiver)
}

async fn try_write(sender: &Sender, bytes: &[u8]) -> io::Result<usize> {
    loop {
        sender.writable().await?;
        match sender.try_write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return result,
        }
    }
}

async fn try_read(receiver: &Receiver, room: &mut [u8]) -> io::Result<usize> {
    loop {
        receiver.readable().await?;
        match receiver.try_read(room) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return result,
        }
    }
}
