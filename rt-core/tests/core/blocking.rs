//! The blocking pool as a runtime sets it up. rt-blocking tests the pool itself.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use rt_core::{Handle, spawn, spawn_blocking};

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
