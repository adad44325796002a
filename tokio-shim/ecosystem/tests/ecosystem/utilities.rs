//! tokio-util, a test for each of its features.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::net::UdpSocket;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::codec::{Framed, FramedRead, FramedWrite, LengthDelimitedCodec, LinesCodec};
use tokio_util::compat::TokioAsyncReadCompatExt;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};
use tokio_util::sync::PollSender;
use tokio_util::task::{JoinMap, LocalPoolHandle};
use tokio_util::time::DelayQueue;
use tokio_util::udp::UdpFramed;

use crate::{connection, on_every_flavour, payload};

#[test]
fn frames_of_any_size_cross_a_connection() {
    on_every_flavour(|| async {
        let (near, far) = connection().await;
        let [mut near, far] = [near, far].map(|end| Framed::new(end, LengthDelimitedCodec::new()));
        let (sink, stream) = far.split();
        tokio::spawn(stream.map(|frame| frame.map(Bytes::from)).forward(sink));
        for length in [0, 1, 8192, 4 << 20] {
            near.send(Bytes::from(payload(length))).await.unwrap();
            assert!(near.next().await.unwrap().unwrap() == payload(length));
        }
    });
}

#[test]
fn lines_cross_a_childs_pipes() {
    on_every_flavour(|| async {
        let mut cat =
            Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = FramedWrite::new(cat.stdin.take().unwrap(), LinesCodec::new());
        let mut output = FramedRead::new(cat.stdout.take().unwrap(), LinesCodec::new());
        input.send("one line").await.unwrap();
        assert_eq!(output.next().await.unwrap().unwrap(), "one line");
        drop(input);
        assert!(output.next().await.is_none());
        assert!(cat.wait().await.unwrap().success());
    });
}

#[test]
fn a_datagram_is_framed_with_its_sender() {
    on_every_flavour(|| async {
        let bind = async || {
            UdpFramed::new(UdpSocket::bind("127.0.0.1:0").await.unwrap(), LinesCodec::new())
        };
        let (mut near, mut far) = (bind().await, bind().await);
        let [from, to] = [&near, &far].map(|end| end.get_ref().local_addr().unwrap());
        let (received, sent) = tokio::join!(far.next(), near.send(("hello", to)));
        sent.unwrap();
        assert_eq!(received.unwrap().unwrap(), ("hello".to_owned(), from));
    });
}

#[test]
fn a_socket_is_read_as_a_stream_and_through_futures_io() {
    on_every_flavour(|| async {
        let (mut near, far) = connection().await;
        tokio::spawn(async move { near.write_all(&payload(1 << 20)).await.unwrap() });
        let (mut reader, mut read) =
            (StreamReader::new(ReaderStream::new(far)).compat(), Vec::new());
        futures_util::AsyncReadExt::read_to_end(&mut reader, &mut read).await.unwrap();
        assert!(read == payload(1 << 20));
    });
}

#[test]
fn a_blocking_job_reads_a_socket_through_the_bridge() {
    on_every_flavour(|| async {
        let (mut near, far) = connection().await;
        let lines = BufReader::new(SyncIoBridge::new(far)).lines();
        let job = tokio::task::spawn_blocking(|| Vec::from_iter(lines.map(Result::unwrap)));
        near.write_all(b"one\ntwo\n").await.unwrap();
        drop(near);
        assert_eq!(job.await.unwrap(), ["one", "two"]);
    });
}

#[test]
fn a_sender_is_a_sink() {
    on_every_flavour(|| async {
        let (sender, mut receiver) = mpsc::channel(2);
        tokio::spawn(futures_util::stream::iter(0..1000).map(Ok).forward(PollSender::new(sender)));
        let received: Vec<_> =
            futures_util::stream::poll_fn(|cx| receiver.poll_recv(cx)).collect().await;
        assert_eq!(received, Vec::from_iter(0..1000));
    });
}

#[test]
fn a_join_map_aborts_by_key_and_a_local_pool_runs_what_is_not_send() {
    on_every_flavour(|| async {
        let mut map = JoinMap::new();
        map.spawn("endless", std::future::pending());
        map.spawn("local", async {
            let pool = LocalPoolHandle::new(2);
            let task = pool.spawn_pinned(|| async {
                let shared = Rc::new(7);
                tokio::task::yield_now().await;
                *shared
            });
            task.await.unwrap()
        });
        assert!(matches!(map.join_next().await, Some(("local", Ok(7)))));
        assert!(map.abort("endless"));
        assert!(
            matches!(map.join_next().await, Some(("endless", Err(error))) if error.is_cancelled())
        );
    });
}

#[tokio::test(start_paused = true)]
async fn a_delay_queue_yields_in_order_of_deadline() {
    let (start, mut queue) = (Instant::now(), DelayQueue::new());
    let [_, moved, removed, _] = [3600, 1, 2, 5].map(|n| queue.insert(n, Duration::from_secs(n)));
    queue.reset(&moved, Duration::from_secs(60));
    queue.remove(&removed);
    let expiries = queue.map(|entry| (entry.into_inner(), start.elapsed().as_secs()));
    assert_eq!(expiries.collect::<Vec<_>>().await, [(5, 5), (1, 60), (3600, 3600)]);
}
