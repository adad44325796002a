//! What a runtime leaves behind it, and does while idle. The kernel lists a thread for a moment after
//! it has been joined, so the counts are waited for.

use std::future::pending;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use rt_core::{Builder, spawn, spawn_blocking, yield_now};

use crate::probes::*;
use crate::{LIVE_BYTES, alone, threads_and_descriptors};

#[test]
fn busy_runtimes_leave_no_thread_descriptor_or_allocation() {
    build_and_drop_many(100);
}

#[test]
#[ignore = "scale"]
fn scale_ten_thousand_busy_runtimes_leave_nothing() {
    build_and_drop_many(10_000);
}

fn build_and_drop_many(count: usize) {
    fn build_and_drop(builder: &mut Builder) {
        builder.build().unwrap().block_on(async {
            spawn(pending::<()>());
            spawn(async {
                loop {
                    spawn(yield_now()).await.unwrap_or_default();
                }
            });
            spawn_blocking(|| ());
            spawn(yield_now()).await.unwrap();
        });
    }
    alone(|| {
        let mut builders = builders();
        let before = threads_and_descriptors();
        // parking_lot keeps a process-wide table, sized for the most threads that ever waited at once.
        let lock = parking_lot::Mutex::new(());
        let (held, crowd) = (lock.lock(), std::sync::Barrier::new(32));
        let wait = || drop((lock.try_lock_for(Duration::from_millis(20)), crowd.wait()));
        thread::scope(|scope| [(); 32].map(|()| scope.spawn(wait)).map(|at| at.join().unwrap()));
        drop((lock.try_lock_for(Duration::from_millis(20)), held));
        builders.iter_mut().for_each(build_and_drop);

        let bytes = LIVE_BYTES.load(Relaxed);
        (0..count).for_each(|round| build_and_drop(&mut builders[round % 2]));
        assert!(LIVE_BYTES.load(Relaxed) <= bytes);
        wait_until(|| threads_and_descriptors() == before);
    });
}

#[test]
fn a_handle_that_outlives_its_runtime_keeps_no_thread_or_descriptor() {
    alone(|| {
        let before = threads_and_descriptors();
        let _handles = builders().map(|mut it| it.enable_all().build().unwrap().handle().clone());
        wait_until(|| threads_and_descriptors() == before);
    });
}

#[test]
fn an_idle_runtime_makes_no_wake_ups() {
    /// What the kernel says of each thread that runs tasks.
    fn activity() -> Vec<String> {
        let threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
        let read = |thread: &std::path::Path, file| fs::read_to_string(thread.join(file)).unwrap();
        let ours = threads.filter(|thread| read(thread, "comm").starts_with("rt-"));
        ours.map(|thread| read(&thread, "status")).collect()
    }
    alone(|| {
        let runtime = Builder::new_multi_thread().worker_threads(4).build().unwrap();
        let driven = Builder::new_current_thread().build().unwrap();
        let named = thread::Builder::new().name("rt-driver".into());
        named.spawn(move || driven.block_on(pending::<()>())).unwrap();
        for _ in 0..100 {
            runtime.block_on(runtime.spawn(async { spawn(yield_now()).await })).unwrap().unwrap();
        }
        let switches = || -> Vec<String> {
            let all = activity().concat();
            all.lines().filter(|line| line.contains("ctxt_switches")).map(String::from).collect()
        };
        wait_until(|| {
            let before = switches();
            thread::sleep(Duration::from_millis(300));
            let asleep = activity().iter().all(|status| status.contains("State:\tS"));
            before.len() == 2 * 5 && switches() == before && asleep
        });
    });
}
