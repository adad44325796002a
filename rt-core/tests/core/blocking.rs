//! The blocking pool as a runtime sets it up. rt-blocking tests the pool itself.

use std::collections::HashSet;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use rt_core::{Builder, Handle, block_in_place, spawn, spawn_blocking};

use crate::probes::builders;

#[test]
fn a_job_runs_apart_from_the_workers_in_the_runtimes_context() {
    for mut builder in builders() {
        let job = || {
            let task = spawn(async { thread::current().id() });
            assert_ne!(Handle::current().block_on(task).unwrap(), thread::current().id());
        };
        builder.build().unwrap().block_on(async { spawn_blocking(job).await }).unwrap();
    }
}

#[test]
fn by_default_512_jobs_run_at_once() {
    for mut builder in builders() {
        let (runtime, all) = (builder.build().unwrap(), Arc::new(Barrier::new(512)));
        let start = |all: Arc<Barrier>| runtime.spawn_blocking(move || all.wait());
        let jobs = Vec::from_iter(std::iter::repeat_n(all, 512).map(start));
        let results = jobs.into_iter().map(|job| runtime.block_on(job).unwrap());
        assert_eq!(results.filter(|result| result.is_leader()).count(), 1);
    }
}

#[test]
fn at_the_cap_jobs_queue_in_order_and_can_be_aborted() {
    for mut builder in builders() {
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let ((release, released), (record, order)) = (mpsc::channel::<()>(), mpsc::channel());
        runtime.spawn_blocking(move || released.recv());
        let [first, aborted, last] = [0, 1, 2].map(|number| {
            let record = record.clone();
            runtime.spawn_blocking(move || record.send(number).unwrap())
        });
        aborted.abort();
        drop(release);
        runtime.block_on(last).unwrap();
        assert!(first.is_finished() && runtime.block_on(aborted).unwrap_err().is_cancelled());
        assert!(order.try_iter().eq([0, 2]));
    }
}

#[test]
fn a_jobs_thread_ends_after_the_keep_alive() {
    for mut builder in builders() {
        let (report, stopped) = mpsc::channel();
        builder.thread_keep_alive(Duration::from_millis(1));
        builder.on_thread_stop(move || _ = report.send(thread::current().id()));
        let runtime = builder.build().unwrap();
        let thread = runtime.block_on(runtime.spawn_blocking(|| thread::current().id())).unwrap();
        // Less than the default keep-alive.
        assert_eq!(stopped.recv_timeout(Duration::from_secs(9)), Ok(thread));
    }
}

#[test]
fn jobs_and_block_in_place_together_take_no_more_threads_than_the_cap_and_the_workers() {
    for (workers, cap) in [(1, 1), (2, 16), (8, 2)] {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(workers).max_blocking_threads(cap).thread_keep_alive(Duration::MAX);
        let runtime = builder.build().unwrap();
        let nap = || (thread::sleep(Duration::from_millis(1)), thread::current().id()).1;
        let calls = Vec::from_iter((0..200).map(|number| match number % 4 {
            0 => runtime.spawn_blocking(nap),
            _ => runtime.spawn(async move { block_in_place(nap) }),
        }));
        let threads: HashSet<_> =
            calls.into_iter().map(|it| runtime.block_on(it).unwrap()).collect();
        assert!(threads.len() <= workers + cap, "{} for {workers} and {cap}", threads.len());
    }
}

#[test]
fn calls_of_block_in_place_below_the_cap_run_at_once_and_leave_the_whole_cap_to_jobs() {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).max_blocking_threads(8).build().unwrap();
    let all = Arc::new(Barrier::new(8));
    for in_place in [true, false, true, false] {
        let calls = [(); 8].map(|()| {
            let all = all.clone();
            match in_place {
                true => runtime.spawn(async move { block_in_place(|| all.wait()) }),
                false => runtime.spawn_blocking(move || all.wait()),
            }
        });
        let results = calls.map(|call| runtime.block_on(call).unwrap());
        assert_eq!(results.iter().filter(|result| result.is_leader()).count(), 1);
    }
}

#[test]
fn block_in_place_runs_wherever_it_holds_up_no_current_thread_tasks() {
    let single = Builder::new_current_thread().build().unwrap();
    let handle = single.handle().clone();
    let nested = async || block_in_place(|| Handle::current().block_on(async { 7 }));
    assert_eq!(handle.block_on(nested()), 7);
    let job = single.spawn_blocking(move || handle.block_on(nested()));
    assert_eq!(single.block_on(job).unwrap(), 7);
    let entered = async { (single.enter(), block_in_place(|| 7)).1 };
    assert_eq!(Builder::new_multi_thread().build().unwrap().block_on(entered), 7);
}
