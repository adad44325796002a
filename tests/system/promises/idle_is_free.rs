//! Idle is free, and cost does not grow with workers. Wake-ups stand in for CPU time.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use rt::runtime::Runtime;
use rt::time::{Instant, sleep, sleep_until};

use super::harness::*;
use crate::probes::{current_thread, workers};

/// For each worker, its parks and unparks. The count is odd while it is parked.
fn transitions(runtime: &Runtime) -> impl Iterator<Item = usize> {
    let metrics = runtime.metrics();
    (0..metrics.num_workers()).map(move |worker| metrics.worker_park_unpark_count(worker) as usize)
}

fn wake_ups(runtime: &Runtime) -> usize {
    transitions(runtime).map(|count| count / 2).sum()
}

fn wait_until_parked(runtime: &Runtime, workers: usize) {
    wait_until(|| transitions(runtime).filter(|count| count % 2 == 1).count() == workers);
}

#[test]
fn a_worker_that_stays_blocked_is_relieved_once_and_not_visited_for_ever() {
    for count in [2, 4, 16] {
        let runtime = workers(count);
        wait_until_parked(&runtime, count);
        let (before, (release, released)) = (wake_ups(&runtime), mpsc::channel::<()>());
        let (signal, signals) = mpsc::channel();
        runtime.spawn(async move {
            rt::spawn(async move { signal.send(()) });
            released.recv()
        });
        signals.recv_timeout(PATIENCE).unwrap();
        work(150_000);
        let wake_ups = wake_ups(&runtime) - before;
        drop(release);
        assert!(wake_ups <= 12, "{wake_ups} among {count} workers");
    }
}

#[test]
fn heartbeats_that_are_evenly_spread_share_wake_ups() {
    // A timer of a second may be a millisecond late, so ten of these can share.
    let heartbeats = |runtime: Runtime| {
        let start = Instant::now() + Duration::from_millis(1100);
        let beat = |n| {
            runtime.spawn(async move { sleep_until(start + Duration::from_micros(100) * n).await })
        };
        let beats = Vec::from_iter((0..1000).map(beat));
        runtime.block_on(async { sleep_until(start - Duration::from_millis(5)).await });
        let before = wake_ups(&runtime);
        runtime.block_on(futures::future::try_join_all(beats)).unwrap();
        let wake_ups = wake_ups(&runtime) - before;
        assert!(wake_ups <= 400, "{wake_ups} on {:?}", runtime.handle().runtime_flavor());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| heartbeats(current_thread()));
        heartbeats(workers(4));
    });
}

#[test]
fn a_spawn_or_a_timer_wakes_no_more_workers_of_128_than_of_8() {
    const ROUNDS: usize = 40;
    for count in [8, 128] {
        let runtime = workers(count);
        at_most(5 * ROUNDS, count, || {
            wait_until_parked(&runtime, count);
            let before = wake_ups(&runtime);
            for _ in 0..ROUNDS {
                Place::Task.run(&runtime, async { sleep(Duration::from_micros(500)).await });
                wait_until_parked(&runtime, count);
            }
            wake_ups(&runtime) - before
        });
    }
}

#[test]
fn a_lone_task_that_follows_a_long_poll_sets_no_alarm() {
    at_most(0, "wake-ups while it blocks", || {
        let runtime = Arc::new(workers(2));
        let theirs = Arc::clone(&runtime);
        Place::Task.run(&runtime, async move {
            // The scheduler learns that this task is quick.
            for _ in 0..200 {
                rt::task::yield_now().await;
            }
            rt::spawn(async { work(10_000) }).await.unwrap();
            let before = wake_ups(&theirs);
            work(20_000);
            wake_ups(&theirs) - before
        })
    });
}
