//! `RuntimeMetrics`.

use std::future::ready;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::time::sleep;

use crate::probes::*;

#[test]
fn a_task_is_alive_from_its_spawn_to_its_end_and_a_job_or_block_on_is_no_task() {
    for runtime in runtimes() {
        let metrics = runtime.handle().metrics().clone();
        let job = runtime.spawn_blocking({
            let metrics = metrics.clone();
            move || metrics.num_alive_tasks()
        });
        assert_eq!(
            runtime.block_on(async { (job.await.unwrap(), metrics.num_alive_tasks()) }),
            (0, 0)
        );
        let tasks = [runtime.spawn(hold(())), runtime.spawn(hold(()))];
        assert_eq!(metrics.num_alive_tasks(), 2);
        tasks[0].abort();
        runtime.block_on(yield_until(|| metrics.num_alive_tasks() == 1));
        drop(runtime);
        assert_eq!(metrics.num_alive_tasks(), 0);
    }
}

#[test]
fn the_global_queue_holds_what_other_threads_spawn_until_a_worker_is_free() {
    for runtime in [current_thread(), workers(1)] {
        let [(started, start), (release, released)] = [mpsc::channel(), mpsc::channel()];
        let blocker = runtime.spawn(async move { (started.send(()), released.recv()).0 });
        let (runtime, metrics) = (&runtime, runtime.metrics());
        thread::scope(|scope| {
            scope.spawn(|| runtime.block_on(blocker));
            receive(&start);
            let tasks = [(); 3].map(|()| runtime.spawn(ready(())));
            assert_eq!(metrics.global_queue_depth(), 3);
            drop(release);
            runtime.block_on(futures::future::try_join_all(tasks)).unwrap();
        });
        assert_eq!(metrics.global_queue_depth(), 0);
    }
}

#[test]
fn busy_time_and_parks_start_at_zero_and_grow() {
    let fresh = current_thread().metrics();
    assert_eq!(fresh.worker_total_busy_duration(0), Duration::ZERO);
    assert_eq!((fresh.worker_park_count(0), fresh.worker_park_unpark_count(0)), (0, 0));

    const WORK: Duration = Duration::from_millis(5);
    for runtime in [current_thread(), workers(1)] {
        let metrics = runtime.metrics();
        runtime.block_on(async {
            let parks = metrics.worker_park_count(0);
            tokio::spawn(async { thread::sleep(WORK) }).await.unwrap();
            let has_grown = || {
                metrics.worker_total_busy_duration(0) >= WORK
                    && metrics.worker_park_count(0) > parks
            };
            tokio::time::timeout(PATIENCE, async {
                while !has_grown() {
                    sleep(WORK).await;
                }
            })
            .await
            .unwrap();
        });
    }
}

#[test]
fn the_count_of_parks_and_unparks_is_odd_while_a_worker_is_parked() {
    let runtime = workers(1);
    let metrics = runtime.metrics();
    wait_until(|| metrics.worker_park_unpark_count(0) % 2 == 1);
    let in_task = runtime.spawn(async move { metrics.worker_park_unpark_count(0) });
    assert_eq!(runtime.block_on(in_task).unwrap() % 2, 0);
}
