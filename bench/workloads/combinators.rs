//! The `futures` crate's sets and streams, which give each of their futures a waker of their own.
//! An operation is one future, or one message.

use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, FuturesUnordered};
use harness::Row;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::{spawn, spawn_blocking, yield_now};
use tokio::time::sleep;

use crate::actor::Actor;
use crate::runtime::{in_block_on, in_task, repeat, sum_below};

harness::subject!(|| vec![
    Row::new("futures/unordered_tasks", repeat(500, unordered_tasks)),
    Row::new("futures/unordered_yields", repeat(500, unordered_yields)),
    Row::new("futures/unordered_calls", repeat(100, unordered_calls)),
    Row::new("futures/unordered_calls_10000", repeat(10_000, unordered_calls)),
    Row::new("futures/unordered_calls_in_block_on", |run| {
        in_block_on(run, run.wall(|| unordered_calls(run.size(100))))
    }),
    Row::new("futures/unordered_locks", repeat(1000, unordered_locks)),
    Row::new("futures/unordered_sleeps_cpu", |run| {
        in_task(run, run.cpu(move || unordered_sleeps(run.size(2000))))
    }),
    Row::new("futures/join_all_tasks_10", repeat(10, joined_tasks)),
    Row::new("futures/join_all_tasks_1000", repeat(1000, joined_tasks)),
    Row::new("futures/join_all_permits", repeat(500, joined_permits)),
    Row::new("futures/buffer_unordered_calls", repeat(32, buffered_calls)),
    Row::new("futures/buffer_unordered_tasks", repeat(32, buffered_tasks)),
    Row::new("futures/buffered_blocking_jobs", repeat(8, buffered_jobs)),
    Row::new("futures/select_all_channels", repeat(16, merged_channels)),
]);

const STREAM: u64 = 2000;

/// Adds up a stream that must hold each number below `count`.
async fn total(numbers: impl stream::Stream<Item = u64>, count: u64) -> u64 {
    assert_eq!(numbers.fold(0, async |sum, n| sum + n).await, sum_below(count));
    count
}

async fn unordered<F: Future<Output = u64>>(count: u64, start: impl Fn(u64) -> F) -> u64 {
    total((0..count).map(start).collect::<FuturesUnordered<_>>(), count).await
}

fn task(number: u64) -> impl Future<Output = u64> {
    let handle = spawn(async move { number });
    async { handle.await.unwrap() }
}

async fn unordered_tasks(count: u64) -> u64 {
    unordered(count, task).await
}

async fn unordered_yields(count: u64) -> u64 {
    unordered(count, async |n| (yield_now().await, n).1).await
}

async fn unordered_calls(count: u64) -> u64 {
    let actor = Actor::start();
    unordered(count, |n| actor.call(n)).await
}

async fn unordered_locks(count: u64) -> u64 {
    let next = Mutex::new(0);
    unordered(count, |_| async {
        let mut next = next.lock().await;
        *next += 1;
        *next - 1
    })
    .await
}

async fn unordered_sleeps(count: u64) -> u64 {
    unordered(count, async |n| (sleep(Duration::from_millis(1 + n % 4)).await, n).1).await
}

async fn joined_tasks(count: u64) -> u64 {
    assert!(join_all((0..count).map(task)).await.into_iter().eq(0..count));
    count
}

/// A semaphore limits how many of the futures are past their start.
async fn joined_permits(count: u64) -> u64 {
    let (actor, permits) = (&Actor::start(), &Semaphore::new(10));
    let limited = |n| async move {
        let _permit = permits.acquire().await.unwrap();
        actor.call(n).await
    };
    assert!(join_all((0..count).map(limited)).await.into_iter().eq(0..count));
    count
}

async fn buffered_calls(window: u64) -> u64 {
    let actor = Actor::start();
    let calls = stream::iter(0..STREAM).map(|n| actor.call(n));
    total(calls.buffer_unordered(window as usize), STREAM).await
}

async fn buffered_tasks(window: u64) -> u64 {
    total(stream::iter(0..STREAM).map(task).buffer_unordered(window as usize), STREAM).await
}

async fn buffered_jobs(window: u64) -> u64 {
    let jobs = stream::iter(0..200).map(|n| spawn_blocking(move || n));
    total(jobs.buffered(window as usize).map(Result::unwrap), 200).await
}

async fn merged_channels(channels: u64) -> u64 {
    let open = |channel| {
        let (sender, mut receiver) = mpsc::channel(16);
        spawn(async move {
            for n in channel * STREAM..(channel + 1) * STREAM {
                sender.send(n).await.unwrap();
            }
        });
        stream::poll_fn(move |cx| receiver.poll_recv(cx))
    };
    total(stream::select_all((0..channels).map(open)), channels * STREAM).await
}
