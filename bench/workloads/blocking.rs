//! The blocking pool. An operation is one job, from its spawn to its result.

use std::thread;
use std::time::Duration;

use harness::{Row, Run, compute};
use tokio::task::{spawn, spawn_blocking};

use crate::runtime::{in_block_on, in_task, join};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new("blocking/one_at_a_time", |run| in_task(run, run.wall(|| one_at_a_time(100)))),
        Row::new("blocking/from_many_tasks", |run| from_tasks(run, 64)),
        Row::new("blocking/burst", |run| burst(run, 1000, || ())),
        Row::new("smol/blocking_burst", |run| burst(run, 1000, || ()))
            .versus(smol_burst)
            .at_least(2.0),
    ];
    let extras = [
        Row::new("blocking/from_block_on", |run| in_block_on(run, run.wall(|| one_at_a_time(100)))),
        Row::new("blocking/from_4_tasks", |run| from_tasks(run, 4)),
        Row::new("blocking/burst_of_50000", |run| burst(run, 50_000, || ())),
        Row::new("blocking/burst_of_20us_work", |run| burst(run, 200, || _ = compute(20))),
        Row::new("blocking/burst_of_1ms_waits", |run| {
            burst(run, 200, || thread::sleep(Duration::from_millis(1)))
        }),
        Row::new("blocking/trickle_cpu", trickle),
    ];
    rows.extend(extras.map(Row::extra));
    rows
}

async fn one_at_a_time(jobs: u64) -> u64 {
    for i in 0..jobs {
        assert_eq!(spawn_blocking(move || i).await.unwrap(), i);
    }
    jobs
}

fn from_tasks(run: Run, tasks: u64) -> f64 {
    let tasks = run.size(tasks);
    in_task(run, run.wall(move || join((0..tasks).map(|_| spawn(one_at_a_time(20))).collect())))
}

/// Starts all the jobs, then awaits them in order.
fn burst(run: Run, jobs: u64, work: fn()) -> f64 {
    let jobs = run.size(jobs);
    let round = move || async move {
        let handles = Vec::from_iter((0..jobs).map(|i| spawn_blocking(move || (work(), i).1)));
        for (i, handle) in (0..).zip(handles) {
            assert_eq!(handle.await.unwrap(), i);
        }
        jobs
    };
    in_task(run, run.wall(round))
}

fn smol_burst(run: Run) -> f64 {
    let jobs = run.size(1000);
    smol::block_on(run.wall(move || async move {
        for (i, job) in (0..).zip(Vec::from_iter((0..jobs).map(|i| smol::unblock(move || i)))) {
            assert_eq!(job.await, i);
        }
        jobs
    }))
}

/// CPU per job at one job a millisecond, where spinning cannot pay.
fn trickle(run: Run) -> f64 {
    let round = || async {
        tokio::time::sleep(Duration::from_millis(1)).await;
        one_at_a_time(1).await
    };
    in_task(run, run.cpu(round))
}
