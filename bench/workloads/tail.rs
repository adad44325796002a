//! The 99th percentile of a light request over TCP, while the only worker is full of other work.
//!
//! One thread makes the requests, at a pace, so that two cores are enough.

use std::sync::Arc;

use harness::{Row, Run, compute};
use tokio::sync::mpsc;
use tokio::task::{spawn, yield_now};

use crate::background::{Background, Steps};
use crate::caller::Caller;
use crate::runtime::{ONE_WORKER, in_thread, join, sum_below};

harness::subject!(|| {
    let rows = [
        Row::new("tail/beside_yielders", |run| beside(run, 48, yielder)),
        Row::new("tail/beside_consumers", |run| beside(run, 32, consumer)),
        Row::new("tail/beside_batches", |run| beside(run, 1, batches)),
    ];
    rows.map(|row| row.on(ONE_WORKER)).into()
});

fn beside<F>(run: Run, tasks: u64, task: fn(Run, Arc<Steps>) -> F) -> f64
where
    F: Future<Output = ()> + Send + 'static,
{
    in_thread(run, async move |runtime| {
        let mut caller = Caller::to_echo(&runtime);
        caller.ping();
        let load = Background::start(&runtime, run.size(tasks), |steps| task(run, steps));
        let p99 = caller.p99(run);
        assert!(load.steps.taken() > run.size(tasks), "the requests starved the other work");
        load.stop().await;
        p99
    })
}

/// Computes for tens of microseconds between yields.
async fn yielder(run: Run, steps: Arc<Steps>) {
    let micros = run.size(40);
    let answer = compute(micros);
    while steps.again() {
        assert_eq!(compute(micros), answer);
        yield_now().await;
    }
}

/// Computes for a microsecond on each message, and refills its channel so that it is never empty.
async fn consumer(run: Run, steps: Arc<Steps>) {
    let (backlog, answer) = (run.size(256), compute(1));
    let (sender, mut receiver) = mpsc::channel(backlog as usize);
    (0..backlog).for_each(|number| sender.try_send(number).unwrap());
    for number in (0..).take_while(|_| steps.again()) {
        assert_eq!(receiver.recv().await.unwrap() + compute(1), number + answer);
        sender.try_send(number + backlog).unwrap();
    }
}

/// Spawns hundreds of short jobs and joins them, again and again.
async fn batches(run: Run, steps: Arc<Steps>) {
    let (jobs, micros) = (run.size(200), run.size(40));
    let answer = compute(micros);
    while steps.again() {
        let batch = (0..jobs).map(|i| spawn(async move { i + compute(micros) })).collect();
        assert_eq!(join(batch).await, sum_below(jobs) + jobs * answer);
    }
}
