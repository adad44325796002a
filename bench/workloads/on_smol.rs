//! smol's executor: beside ours, and as a host for our channels and locks beside Tokio's.

use std::future::pending;
use std::sync::Arc;
use std::thread;

use harness::{Flavour, Row, Run};
use smol::Executor;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::runtime::{repeat, sum_below};
use crate::tasks;

harness::subject!(|| vec![
    Row::new("smol/batch", repeat(500, tasks::plain_batch))
        .versus(|run| on_smol(run, 500, batch))
        .at_least(2.0),
    Row::new("smol/one_at_a_time", repeat(500, tasks::one_at_a_time))
        .versus(|run| on_smol(run, 500, one_at_a_time))
        .at_least(2.0),
    Row::new("smol/yield", repeat(64, tasks::yielding)).versus(|run| on_smol(run, 64, yielding)),
    Row::new("alone/mpsc_on_smol", |run| on_smol(run, 20_000, messages)),
    Row::new("alone/request_reply_on_smol", |run| on_smol(run, 1000, request_reply)),
    Row::new("alone/mutex_on_smol", |run| on_smol(run, 8, mutex)),
]);

static EXECUTOR: Executor<'_> = Executor::new();

/// Repeats `round(size)` in a task, on as many threads as the flavour has.
fn on_smol<F>(run: Run, size: u64, round: fn(u64) -> F) -> f64
where
    F: Future<Output = u64> + Send + 'static,
{
    let size = run.size(size);
    let task = EXECUTOR.spawn(run.wall(move || round(size)));
    let Flavour::Workers(workers) = run.flavour else { return smol::block_on(EXECUTOR.run(task)) };
    for _ in 0..workers {
        thread::spawn(|| smol::block_on(EXECUTOR.run(pending::<()>())));
    }
    smol::block_on(task)
}

/// Starts all the tasks, then joins them in order. Each must return its number.
async fn all<F>(tasks: u64, task: impl Fn(u64) -> F) -> u64
where
    F: Future<Output = u64> + Send + 'static,
{
    for (i, task) in (0..).zip(Vec::from_iter((0..tasks).map(|i| EXECUTOR.spawn(task(i))))) {
        assert_eq!(task.await, i);
    }
    tasks
}

async fn batch(tasks: u64) -> u64 {
    all(tasks, |i| async move { i }).await
}

async fn one_at_a_time(tasks: u64) -> u64 {
    for i in 0..tasks {
        assert_eq!(EXECUTOR.spawn(async move { i }).await, i);
    }
    tasks
}

async fn yielding(tasks: u64) -> u64 {
    const YIELDS: u64 = 300;
    let task = |i| async move {
        for _ in 0..YIELDS {
            smol::future::yield_now().await;
        }
        i
    };
    all(tasks, task).await * YIELDS
}

async fn messages(count: u64) -> u64 {
    let (sender, mut receiver) = mpsc::channel(128);
    let producer = EXECUTOR.spawn(async move {
        for n in 0..count {
            sender.send(n).await.unwrap();
        }
    });
    let mut sum = 0;
    while let Some(n) = receiver.recv().await {
        sum += n;
    }
    assert_eq!((producer.await, sum), ((), sum_below(count)));
    count
}

async fn request_reply(calls: u64) -> u64 {
    let (sender, mut inbox) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(64);
    let _actor = EXECUTOR.spawn(async move {
        while let Some((n, reply)) = inbox.recv().await {
            reply.send(n + 1).unwrap();
        }
    });
    for n in 0..calls {
        let (reply, answer) = oneshot::channel();
        sender.send((n, reply)).await.unwrap();
        assert_eq!(answer.await, Ok(n + 1));
    }
    calls
}

/// Each holder yields, so every other task is in line.
async fn mutex(tasks: u64) -> u64 {
    const STEPS: u64 = 200;
    let mutex = Arc::new(Mutex::new(0));
    let task = |i| {
        let mutex = mutex.clone();
        async move {
            for _ in 0..STEPS {
                let mut count = mutex.lock().await;
                smol::future::yield_now().await;
                *count += 1;
            }
            i
        }
    };
    let steps = all(tasks, task).await * STEPS;
    assert_eq!(*mutex.lock().await, steps);
    steps
}
