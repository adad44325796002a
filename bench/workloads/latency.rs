//! The 99th percentile of a wait, on an idle runtime and beside a mix of work. `tail.rs` has the
//! loads that fill a worker.
//!
//! Requests come at a pace, from threads outside the runtime. Clients that asked as fast as they
//! could would flatter an unfair runtime: the one that it favoured would give most of the samples.

use std::thread;
use std::time::{Duration, Instant};

use futures::future::join_all;
use harness::{Row, Run, compute, quantile};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn;
use tokio::time::sleep;

use crate::caller::Caller;
use crate::runtime::{in_task, in_thread};
use crate::sockets::{echo, tcp_pairs};

harness::subject!(|| vec![
    Row::new("p99/echo_when_idle", |run| echoes(run, || ())),
    Row::new("p99/echo_beside_sockets", |run| echoes(run, busy_sockets)),
    Row::new("p99/echo_beside_mix", |run| echoes(run, mix)),
    Row::new("p99/spawn_beside_mix", spawns),
    Row::new("p99/sleep_beside_mix", sleeps),
]);

/// Pairs of tasks that pass a message to and fro.
fn chatter() {
    for _ in 0..8 {
        let ((to_a, a), (to_b, b)) = (mpsc::channel(1), mpsc::channel(1));
        to_a.try_send(()).unwrap();
        for (mut inbox, outbox) in [(a, to_b), (b, to_a)] {
            spawn(
                async move { while inbox.recv().await.is_some() && outbox.send(()).await.is_ok() {} },
            );
        }
    }
}

/// Connections that pass a byte to and fro.
fn busy_sockets() {
    spawn(async {
        for (mut client, server) in tcp_pairs(16).await {
            spawn(echo(server, 64));
            spawn(
                async move { while client.write_u8(7).await.and(client.read_u8().await).is_ok() {} },
            );
        }
    });
}

/// Bursts of short tasks, and a long computation now and then.
fn bursts() {
    for (tasks, micros) in [(50, 5), (1, 500)] {
        spawn(async move {
            loop {
                (0..tasks).for_each(|_| drop(spawn(async move { compute(micros) })));
                sleep(Duration::from_millis(3)).await;
            }
        });
    }
}

fn mix() {
    chatter();
    bursts();
}

/// How many waits each client measures, however short the run.
const LEAST_SAMPLES: usize = 10;

/// When a run's samples begin and end.
fn span(run: Run) -> (Instant, Instant) {
    let warm = Instant::now() + run.time / 2;
    (warm, warm + run.time * 3)
}

/// The tail of the waits that four clients report, each from a thread of its own.
fn tail<C>(run: Run, load: fn(), client: fn(&Handle) -> C) -> f64
where
    C: FnMut() -> Duration + Send + 'static,
{
    let think = Duration::from_micros(run.size(500));
    in_thread(run, async move |runtime| {
        runtime.spawn(async move { load() });
        let (warm, end) = span(run);
        let sample = |mut ask: C| {
            thread::spawn(move || {
                let mut waits = Vec::new();
                while Instant::now() < end || waits.len() < LEAST_SAMPLES {
                    let counts = Instant::now() > warm;
                    waits.extend(Some(ask().as_nanos() as f64).filter(|_| counts));
                    thread::sleep(think);
                }
                waits
            })
        };
        let clients = [(); 4].map(|()| client(&runtime)).map(sample);
        quantile(clients.into_iter().flat_map(|client| client.join().unwrap()), 0.99)
    })
}

/// Round trips over TCP.
fn echoes(run: Run, load: fn()) -> f64 {
    tail(run, load, |runtime| {
        let mut caller = Caller::to_echo(runtime);
        move || caller.ping()
    })
}

/// From a spawn to the task's first poll.
fn spawns(run: Run) -> f64 {
    tail(run, mix, |runtime| {
        let runtime = runtime.clone();
        move || {
            let start = Instant::now();
            futures::executor::block_on(runtime.spawn(async move { start.elapsed() })).unwrap()
        }
    })
}

/// The lateness of sleeps of a millisecond, in eight tasks.
fn sleeps(run: Run) -> f64 {
    in_task(run, async move {
        mix();
        let ((warm, end), nap) = (span(run), Duration::from_millis(1));
        let sleeper = || async move {
            let mut waits = Vec::new();
            while Instant::now() < end || waits.len() < LEAST_SAMPLES {
                let due = Instant::now() + nap;
                sleep(nap).await;
                waits.extend(Some(due.elapsed().as_nanos() as f64).filter(|_| due > warm));
            }
            waits
        };
        let waits = join_all((0..8).map(|_| spawn(sleeper()))).await;
        quantile(waits.into_iter().flat_map(Result::unwrap), 0.99)
    })
}
