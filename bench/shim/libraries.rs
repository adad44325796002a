//! Published crates that depend on Tokio, and the paused clock, on Tokio and on the shim.
//!
//! This is a program apart from the other workloads, since a patch applies to a whole workspace,
//! and Tokio's `test-util` feature would apply to every row. `workloads/shim.rs` lists its rows.
#![forbid(unsafe_code)]

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use harness::{Row, Run, Side};
use tokio::net::UnixStream;
use tokio::runtime::Builder;
use tokio::sync::mpsc;
use tokio::task::spawn;
use tokio::time::{Instant, advance, sleep};
use tokio_stream::StreamMap;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::codec::{Framed, LinesCodec};
use tokio_util::sync::{CancellationToken, PollSender};
use tokio_util::time::DelayQueue;

#[allow(dead_code, reason = "the other workloads need the rest")]
#[path = "../workloads/runtime.rs"]
mod runtime;

use runtime::{in_no_runtime, join, repeat, sum_below};

fn main() -> std::process::ExitCode {
    // No row here has a workload of its own for the peer.
    harness::main(Side::Ours)
}

harness::subject!(|| vec![
    Row::new("shim/framed_lines", repeat(8, framed_lines)),
    Row::new("shim/poll_sender", repeat(10_000, poll_sender)),
    Row::new("shim/stream_map", repeat(8, stream_map)),
    Row::new("shim/delay_queue", repeat(1000, delay_queue)),
    Row::new("shim/cancel_tasks", repeat(500, cancel_tasks)),
    Row::new("paused/sleep", |run| paused(run, async || sleepers(1, 1000).await)),
    Row::new("paused/sleep_among_1000", |run| paused(run, async || sleepers(1000, 4).await)),
    Row::new("paused/advance", |run| paused(run, advances)),
    Row::new("paused/whole_test", |run| paused(run, async || sleepers(1, 1).await)),
]);

/// Per round trip.
async fn framed_lines(connections: u64) -> u64 {
    let talk = |_| {
        let ends = <[_; 2]>::from(UnixStream::pair().unwrap());
        let [mut client, server] = ends.map(|end| Framed::new(end, LinesCodec::new()));
        let (answers, questions) = server.split::<String>();
        spawn(questions.forward(answers));
        spawn(async move {
            for line in (0..100).map(|n| format!("line {n}")) {
                client.send(&line).await.unwrap();
                assert_eq!(client.next().await.unwrap().unwrap(), line);
            }
            100
        })
    };
    join((0..connections).map(talk).collect()).await
}

/// The numbers below `count`, which a task sends through a `Sink`.
fn numbers(count: u64) -> ReceiverStream<u64> {
    let (sender, receiver) = mpsc::channel(64);
    spawn(futures::stream::iter(0..count).map(Ok).forward(PollSender::new(sender)));
    ReceiverStream::new(receiver)
}

async fn poll_sender(messages: u64) -> u64 {
    assert_eq!(numbers(messages).fold(0, async |sum, n| sum + n).await, sum_below(messages));
    messages
}

async fn stream_map(streams: u64) -> u64 {
    let map = StreamMap::from_iter((0..streams).map(|key| (key, numbers(1000))));
    assert_eq!(map.fold(0, async |sum, (_, n)| sum + n).await, streams * sum_below(1000));
    streams * 1000
}

/// Per entry of a cache, inserted, renewed and removed.
async fn delay_queue(entries: u64) -> u64 {
    let mut queue = DelayQueue::new();
    let keys = Vec::from_iter((0..entries).map(|n| queue.insert(n, Duration::from_secs(60 + n))));
    keys.iter().for_each(|key| queue.reset(key, Duration::from_secs(30)));
    assert!(keys.iter().map(|key| queue.remove(key).into_inner()).eq(0..entries));
    entries
}

/// Per task, which waits on a child of tokio-util's token.
async fn cancel_tasks(tasks: u64) -> u64 {
    let root = CancellationToken::new();
    let task = |token: CancellationToken| async move { (token.cancelled().await, 1).1 };
    let handles = (0..tasks).map(|_| spawn(task(root.child_token()))).collect();
    spawn(tokio::task::yield_now()).await.unwrap();
    root.cancel();
    join(handles).await
}

/// Each round has a runtime of its own, as each test does.
fn paused(run: Run, test: impl AsyncFn() -> u64) -> f64 {
    in_no_runtime(run, || {
        let runtime = Builder::new_current_thread().enable_all().start_paused(true).build();
        runtime.unwrap().block_on(test())
    })
}

/// Per sleep.
async fn sleepers(tasks: u64, sleeps: u64) -> u64 {
    let sleeper = |task: u64| async move {
        let (start, nap) = (Instant::now(), Duration::from_millis(100 + 7 * task));
        for _ in 0..sleeps {
            sleep(nap).await;
        }
        assert!(start.elapsed() >= nap * sleeps as u32);
        sleeps
    };
    join((0..tasks).map(sleeper).map(spawn).collect()).await
}

async fn advances() -> u64 {
    let start = Instant::now();
    for _ in 0..1000 {
        advance(Duration::from_secs(1)).await;
    }
    assert_eq!(start.elapsed().as_secs(), 1000);
    1000
}
