//! A dump changes nothing that a task does.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::sync::{Mutex, mpsc};
use rt::time::{Instant, sleep_until};

use super::*;
use crate::probes::socket_pair;

#[test]
fn waiters_keep_their_places_and_are_still_woken() {
    everywhere(async |stage| {
        let (log, (mut ours, mut theirs)) = (Arc::new(Mutex::new(Vec::new())), socket_pair());
        let (held, mut tasks) = (log.lock().await, Vec::new());
        for number in 0..5 {
            let log = Arc::clone(&log);
            tasks.push(stage.spawn(async move { log.lock().await.push(number) }));
            stage.dump().await;
        }
        let (sender, receiver) = futures::channel::oneshot::channel();
        tasks.push(stage.spawn(async move { receiver.await.unwrap() }));
        tasks.push(stage.spawn(async move { assert_eq!(theirs.read_u8().await.unwrap(), 7) }));
        let dump = stage.dump().await;
        assert!(dump.to_string().contains("held by block_on"), "{stage:?}: {dump}");

        drop((held, sender.send(()), ours.write_u8(7).await));
        futures::future::try_join_all(tasks).await.unwrap();
        assert_eq!(*log.lock().await, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_timer_that_is_due_does_not_fire_inside_a_dump() {
    let (runtime, has_fired) = (Stage::CurrentThread.runtime(), Arc::new(AtomicBool::new(false)));
    let fired = Arc::clone(&has_fired);
    let task = runtime.spawn(async move {
        rt::time::sleep(Duration::from_millis(300)).await;
        fired.store(true, Relaxed);
    });
    runtime.block_on(rt::task::yield_now());
    std::thread::sleep(Duration::from_millis(300));
    // A very busy machine may have kept `block_on` that long.
    let before = has_fired.load(Relaxed);
    runtime.handle().dump();
    assert_eq!(has_fired.load(Relaxed), before);
    runtime.block_on(task).unwrap();
}

/// The order of a seeded run's steps, with or without a dump after each.
fn seeded_order(seed: u64, dumps: bool) -> Vec<(u8, bool)> {
    let runtime = Builder::new_current_thread().seed(seed).start_paused(true).build().unwrap();
    runtime.block_on(async {
        let ((sender, mut receiver), start) = (mpsc::channel(1), Instant::now());
        for number in 0..6 {
            let sender = sender.clone();
            rt::spawn(async move {
                for deadline in (1..4).map(|round| start + Duration::from_secs(round)) {
                    let side = rt::select! { () = sleep_until(deadline) => true, () = sleep_until(deadline) => false };
                    sender.send((number, side)).await.unwrap();
                }
            });
        }
        let mut order = Vec::new();
        while order.len() < 18 {
            order.extend(receiver.recv().await);
            dumps.then(|| Handle::current().dump());
        }
        order
    })
}

#[test]
fn a_seeded_run_is_the_same_with_dumps() {
    (0..10).for_each(|seed| assert_eq!(seeded_order(seed, true), seeded_order(seed, false)));
}

#[test]
fn dumps_from_many_threads_lose_no_wake_and_hold_up_no_shutdown() {
    everywhere(async |stage| {
        let stop = Arc::new(AtomicBool::new(false));
        let dumpers = [(); 2].map(|()| {
            let (runtime, stop) = (Handle::current(), Arc::clone(&stop));
            std::thread::spawn(move || {
                while !stop.load(Relaxed) {
                    runtime.dump();
                }
            })
        });
        for _ in 0..20 {
            let (sender, mut receiver) = mpsc::channel(1);
            let senders = Vec::from_iter((0..20).map(|_| {
                let sender = sender.clone();
                stage.spawn(async move {
                    for number in 0..20 {
                        sender.send(number).await.unwrap()
                    }
                })
            }));
            let doomed = stage.spawn(std::future::pending());
            drop(sender);
            let mut sum = 0;
            while let Some(number) = receiver.recv().await {
                sum += number;
            }
            doomed.abort();
            assert!(sum == 20 * 190 && doomed.await.unwrap_err().is_cancelled());
            futures::future::try_join_all(senders).await.unwrap();
        }
        // The runtime ends while they are in their last dumps.
        stage.spawn(std::future::pending());
        stop.store(true, Relaxed);
        drop(dumpers);
    });
}

#[test]
#[ignore = "scale"]
fn scale_a_million_tasks_are_one_group() {
    let runtime = Stage::Workers.runtime();
    let lock = Arc::new(Mutex::new(()));
    let _held = lock.try_lock().unwrap();
    for _ in 0..1_000_000 {
        let lock = Arc::clone(&lock);
        runtime.spawn(async move { drop(lock.lock().await) });
    }
    let dump = runtime.block_on(Stage::Workers.dump());
    assert_eq!(dump.by_stack()[0].count, 1_000_000);
    assert!(dump.findings().is_empty() && dump.to_string().lines().count() < 30);
}
