//! Ingredients that timers and other threads drive. Each gives a sample for every event, from when
//! it was due or sent until its work is done, and the caller checks that none is missing.

use std::thread;
use std::time::{Duration, Instant};

use cliffs::mix::SPAN;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::interval_at;

use crate::context::{Context, Samples, gather, generate_load, on_thread, sleep_until};

/// The tasks' beats are spread evenly over their period.
pub async fn heartbeats(cx: Context, tasks: u64, beats: u64) -> Samples {
    let beat = |task| async move {
        let first = cx.due(task, tasks * beats);
        let mut interval = interval_at(first.into(), Duration::from_micros(SPAN / beats));
        let mut samples = Vec::with_capacity(beats as usize);
        for _ in 0..beats {
            let due = interval.tick().await.into_std();
            assert!(Instant::now() >= due, "a timer fired early");
            cx.work();
            samples.push(due.elapsed());
        }
        samples
    };
    gather((0..tasks).map(|task| cx.spawn(beat(task))).collect()).await
}

pub async fn wakes(cx: Context, rounds: u64, burst: u64, channels: u64) -> Samples {
    let receiver = |_| {
        let (sender, mut messages) = mpsc::unbounded_channel::<Instant>();
        let task = cx.spawn(async move {
            let (mut samples, mut latest) = (Vec::new(), cx.start);
            while let Some(sent) = messages.recv().await {
                assert!(sent >= latest, "messages keep their order");
                latest = sent;
                cx.work();
                samples.push(sent.elapsed());
            }
            samples
        });
        (sender, task)
    };
    let (senders, tasks): (Vec<_>, Vec<_>) = (0..channels).map(receiver).unzip();
    let send = move |index| senders[(index % channels) as usize].send(Instant::now()).unwrap();
    bursts_from_a_thread(cx, rounds, burst, send).await;
    gather(tasks).await
}

pub async fn remote_spawns(cx: Context, rounds: u64, burst: u64) -> Samples {
    let handle = Handle::current();
    let spawn = move |_| {
        let sent = Instant::now();
        handle.spawn(async move {
            cx.work();
            [sent.elapsed()]
        })
    };
    gather(bursts_from_a_thread(cx, rounds, burst, spawn).await).await
}

async fn bursts_from_a_thread<T: Send + 'static>(
    cx: Context,
    rounds: u64,
    burst: u64,
    event: impl Fn(u64) -> T + Send + 'static,
) -> Vec<T> {
    let thread = on_thread(move || {
        let mut results = Vec::new();
        for round in 0..rounds {
            generate_load(|| cx.block_until(round, rounds));
            results.extend((round * burst..(round + 1) * burst).map(&event));
        }
        results
    });
    thread.await
}

/// Long jobs always sleep, as those that wait for a disk do.
pub async fn pool_jobs(cx: Context, rounds: u64, burst: u64) -> Samples {
    let round = |round| async move {
        sleep_until(cx.due(round, rounds)).await;
        let job = |index| {
            spawn_blocking(move || {
                Context { sleeps: true, ..cx }.work();
                index
            })
        };
        let (sent, mut samples) = (Instant::now(), Vec::new());
        for (index, job) in (0..).zip(Vec::from_iter((0..burst).map(job))) {
            assert_eq!(job.await.unwrap(), index);
            samples.push(sent.elapsed());
        }
        samples
    };
    gather((0..rounds).map(|index| cx.spawn(round(index))).collect()).await
}

pub async fn blocking_polls(cx: Context, count: u64) -> Samples {
    // Each is in the middle of its share of the run, so that even one alone meets the other loads.
    let block = |index| async move {
        let due = cx.due(2 * index + 1, 2 * count);
        sleep_until(due).await;
        assert!(Instant::now() >= due, "a timer fired early");
        thread::sleep(Duration::from_micros(cx.work));
        [due.elapsed()]
    };
    gather((0..count).map(|index| cx.spawn(block(index))).collect()).await
}
