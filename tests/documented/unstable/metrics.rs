//! The unstable counters.

use std::future::ready;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::sync::oneshot;
use tokio::task::{block_in_place, yield_now};

use crate::probes::*;

#[test]
fn polls_and_local_schedules_are_those_of_tasks_and_not_of_block_on() {
    let runtime = current_thread();
    let metrics = runtime.metrics();
    runtime.block_on(async {
        let (sender, receiver) = oneshot::channel();
        let task = tokio::spawn(async { (receiver.await, yield_now().await) });
        yield_now().await;
        sender.send(()).unwrap();
        task.await.unwrap().0.unwrap();
    });
    assert_eq!((metrics.worker_poll_count(0), metrics.worker_local_schedule_count(0)), (3, 3));
    assert_eq!((metrics.spawned_tasks_count(), metrics.remote_schedule_count()), (1, 0));
    assert_eq!((metrics.worker_steal_operations(0), metrics.worker_overflow_count(0)), (0, 0));
}

#[test]
fn spawns_and_wakes_from_outside_are_remote_schedules() {
    for runtime in [current_thread(), workers(1)] {
        let (metrics, (sender, receiver)) = (runtime.metrics(), oneshot::channel());
        let task = runtime.spawn(receiver);
        runtime.block_on(runtime.spawn(ready(()))).unwrap();
        assert_eq!(metrics.remote_schedule_count(), 2);
        sender.send(()).unwrap();
        runtime.block_on(task).unwrap().unwrap();
        drop(runtime);
        assert_eq!(
            (metrics.remote_schedule_count(), metrics.worker_local_schedule_count(0)),
            (3, 0)
        );
    }
}

#[test]
fn a_task_that_a_blocked_worker_loses_is_stolen() {
    let runtime = workers(2);
    let metrics = runtime.metrics();
    let blocker = runtime.spawn(async {
        let (sender, receiver) = mpsc::channel();
        tokio::spawn(async move { sender.send(()) });
        tokio::spawn(ready(()));
        receive(&receiver);
    });
    runtime.block_on(blocker).unwrap();
    drop(runtime);
    let total = |count: &dyn Fn(usize) -> u64| count(0) + count(1);
    let operations = total(&|worker| metrics.worker_steal_operations(worker));
    assert!((1..=total(&|worker| metrics.worker_steal_count(worker))).contains(&operations));
}

#[test]
fn a_burst_of_spawns_overflows_once() {
    let runtime = workers(1);
    let metrics = runtime.metrics();
    for (tasks, overflows) in [(200, 0), (300, 1)] {
        runtime.block_on(async {
            let burst = tokio::spawn(async move {
                let tasks = Vec::from_iter((0..tasks).map(|_| tokio::spawn(ready(()))));
                thread::sleep(Duration::from_millis(1));
                tasks
            });
            futures::future::try_join_all(burst.await.unwrap()).await.unwrap();
        });
        wait_until(|| metrics.worker_park_unpark_count(0) % 2 == 1);
        assert_eq!(metrics.worker_overflow_count(0), overflows);
    }
}

#[test]
fn a_worker_that_wakes_only_for_a_timer_of_block_on_makes_a_noop() {
    let runtime = workers(1);
    let metrics = runtime.metrics();
    let before = metrics.worker_noop_count(0);
    wait_until(|| {
        runtime.block_on(async { tokio::time::sleep(Duration::from_millis(1)).await });
        metrics.worker_noop_count(0) >= before + 3
    });
    drop(runtime);
    assert!(metrics.worker_noop_count(0) <= metrics.worker_park_count(0));
}

#[test]
fn the_mean_poll_time_follows_the_polls() {
    const POLL: Duration = Duration::from_millis(2);
    let runtime = workers(1);
    let metrics = runtime.metrics();
    let run = |time| runtime.block_on(runtime.spawn(async move { thread::sleep(time) })).is_ok();
    wait_until(|| run(POLL) && metrics.worker_mean_poll_time(0) > POLL / 2);
    wait_until(|| run(Duration::ZERO) && metrics.worker_mean_poll_time(0) < POLL / 2);
}

#[test]
fn a_workers_thread_is_the_one_that_runs_its_tasks_even_after_a_hand_off() {
    let here = thread::current().id();
    assert_eq!(current_thread().metrics().worker_thread_id(0), Some(here));

    let runtime = workers(1);
    let metrics = runtime.metrics();
    let task = runtime.spawn(async move {
        let first = thread::current().id();
        assert_eq!(metrics.worker_thread_id(0), Some(first));
        block_in_place(|| {
            let next = futures::executor::block_on(tokio::spawn(async { thread::current().id() }));
            assert_eq!(metrics.worker_thread_id(0), next.ok().filter(|&next| next != first));
        });
    });
    runtime.block_on(task).unwrap();
}

#[test]
fn descriptors_and_their_events_are_counted() {
    let runtime = current_thread();
    let metrics = runtime.metrics();
    let counts =
        || (metrics.io_driver_fd_registered_count(), metrics.io_driver_fd_deregistered_count());
    let (registered, deregistered) = counts();
    runtime.block_on(async {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        socket.connect(socket.local_addr().unwrap()).await.unwrap();
        assert_eq!(counts(), (registered + 1, deregistered));
        socket.writable().await.unwrap();
        let (events, mut buffer) = (metrics.io_driver_ready_count(), [0]);
        tokio::try_join!(biased; socket.recv(&mut buffer), socket.send(b"x")).unwrap();
        assert!(metrics.io_driver_ready_count() > events);
    });
    drop(runtime);
    assert_eq!(counts(), (registered + 1, deregistered + 1));
}

#[test]
fn a_worker_that_does_not_exist_panics() {
    let metrics = workers(1).metrics();
    assert!(panics(|| metrics.worker_noop_count(1)) && panics(|| metrics.worker_thread_id(1)));
}
