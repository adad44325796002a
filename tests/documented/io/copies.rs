//! What the copies move, when they flush, and how they end.

use std::io::ErrorKind::{Interrupted, WriteZero};
use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, duplex, join};
use tokio::time::timeout;

use crate::mock::*;

#[derive(Clone, Copy)]
enum Way {
    Copy,
    CopyBuf,
    There,
    Back,
}

const WAYS: [Way; 4] = [Way::Copy, Way::CopyBuf, Way::There, Way::Back];

impl Way {
    async fn copy(
        self,
        mut from: impl io::AsyncRead + Unpin,
        mut to: impl io::AsyncWrite + Unpin,
    ) -> io::Result<u64> {
        let (mut source, mut target) = (join(&mut from, io::sink()), join(io::empty(), &mut to));
        match self {
            Self::Copy => io::copy(&mut source, &mut target).await,
            Self::CopyBuf => io::copy_buf(&mut BufReader::new(source), &mut target).await,
            Self::There => Ok(io::copy_bidirectional(&mut source, &mut target).await?.0),
            Self::Back => Ok(io::copy_bidirectional(&mut target, &mut source).await?.1),
        }
    }
}

#[tokio::test]
async fn a_copy_retries_interruptions_counts_its_bytes_and_flushes() {
    for way in WAYS {
        let from = mock([Give(b"ab"), INTERRUPT, Give(b"c")]);
        let mut to = mock([Allow(1), INTERRUPT, Wait, Allow(1)]);
        assert_eq!(way.copy(from, &mut to).await.unwrap(), 3);
        assert_eq!(to.written, b"abc");
        let ending: &[&str] = match way {
            Way::Copy | Way::CopyBuf => &["flush"],
            Way::There | Way::Back => &["flush", "shutdown"],
        };
        assert_eq!(to.calls[to.calls.len() - ending.len()..], *ending);
    }
}

#[tokio::test]
async fn a_copy_ends_at_any_other_error_and_retries_no_flush() {
    for way in WAYS {
        let mut to = mock([]);
        assert_broke(way.copy(mock([Give(b"a"), BREAK]), &mut to).await);
        assert_eq!(to.written, b"a");
        assert_broke(way.copy(&b"a"[..], mock([BREAK])).await);
        assert_eq!(kind(way.copy(&b"a"[..], mock([Allow(0)])).await), WriteZero);
        assert_eq!(kind(way.copy(&b"a"[..], mock([Allow(1), INTERRUPT])).await), Interrupted);
    }
    let failing_shutdown = mock([Allow(1), Allow(0), INTERRUPT]);
    assert_eq!(kind(Way::There.copy(&b"a"[..], failing_shutdown).await), Interrupted);
}

#[tokio::test]
async fn a_copy_does_not_read_after_the_end() {
    for way in WAYS {
        for steps in [[Wait, Wait, Allow(1)], [Allow(1), Wait, Wait]] {
            assert_eq!(way.copy(mock([Give(b"a"), END, BREAK]), mock(steps)).await.unwrap(), 1);
        }
    }
}

#[tokio::test]
async fn a_copy_flushes_when_its_reader_waits() {
    for way in WAYS {
        let mut to = BufWriter::new(Vec::new());
        assert!(waits(way.copy(mock([Give(b"a"), Wait]), &mut to)));
        assert_eq!(to.get_ref(), b"a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_reads_on_while_its_writer_waits() {
    for way in [Way::Copy, Way::There, Way::Back] {
        let (mut client, server) = duplex(16);
        let (requests, replies) = io::split(server);
        tokio::spawn(way.copy(requests, replies));
        let sent = timeout(Duration::from_secs(1), client.write_all(&[7; 4000])).await;
        sent.expect("the echo did not take the whole request").unwrap();
        client.shutdown().await.unwrap();
        assert_eq!(client.read_to_end(&mut Vec::new()).await.unwrap(), 4000);
    }
}

#[tokio::test(start_paused = true)]
async fn a_readers_error_does_not_wait_for_the_writer() {
    let (stalled, _peer) = duplex(1);
    let copy = Way::Copy.copy(mock([Give(b"ab"), BREAK]), stalled);
    assert_broke(timeout(Duration::from_secs(1), copy).await.unwrap());
}

#[tokio::test]
async fn a_brief_wait_of_the_writer_loses_nothing_before_a_readers_error() {
    for way in WAYS {
        let mut to = mock([Wait]);
        assert_broke(
            way.copy(mock([Give(b"a"), Give(b"b"), Give(b"c"), Give(b"d"), BREAK]), &mut to).await,
        );
        assert!(to.written.starts_with(b"abc"), "{:?}", to.calls);
    }
}

#[tokio::test]
async fn a_loop_of_copies_between_streams_that_spend_no_budget_yields() {
    for way in WAYS {
        tokio::task::yield_now().await;
        assert!((0..1000).any(|_| waits(way.copy(&b"a"[..], Vec::new()))));
    }
}

#[tokio::test]
async fn one_direction_goes_on_after_the_other_is_shut_down() {
    let ((mut client, mut a), (mut b, mut server)) = (duplex(3), duplex(5));
    let proxy = tokio::spawn(async move { io::copy_bidirectional(&mut a, &mut b).await });
    client.write_all(b"abc").await.and(client.shutdown().await).unwrap();
    assert_eq!(server.read_to_end(&mut Vec::new()).await.unwrap(), 3);
    server.write_all(b"reply").await.and(server.shutdown().await).unwrap();
    assert_eq!(client.read_to_end(&mut Vec::new()).await.unwrap(), 5);
    assert_eq!(proxy.await.unwrap().unwrap(), (3, 5));
}

#[tokio::test]
async fn the_buffers_have_the_sizes_asked_for_or_8_kib() {
    let (mut a, mut b) = (mock([]), mock([]));
    io::copy(&mut a, &mut io::sink()).await.unwrap();
    assert_eq!(a.calls, ["read 8192"]);
    let (mut one, mut other) = (join(&mut a, io::sink()), join(&mut b, io::sink()));
    io::copy_bidirectional(&mut one, &mut other).await.unwrap();
    io::copy_bidirectional_with_sizes(&mut one, &mut other, 1, 2).await.unwrap();
    assert_eq!([&a.calls[1..], &b.calls], [["read 8192", "read 1"], ["read 8192", "read 2"]]);
}
