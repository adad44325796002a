//! The primitives on rt's own schedulers, and the ways to spawn through a tracker.
#![cfg(feature = "rt")]

use std::future::pending;
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use rt_core::{Builder, LocalSet, Runtime, spawn, yield_now};
use rt_sync::{CancellationToken, Mutex, Semaphore, SetOnce, TaskTracker};

fn runtimes() -> [Runtime; 2] {
    [Builder::new_current_thread().build(), Builder::new_multi_thread().worker_threads(3).build()]
        .map(Result::unwrap)
}

#[test]
fn every_way_to_spawn_is_tracked() {
    for runtime in runtimes() {
        let (tracker, local, gate) =
            (TaskTracker::new(), LocalSet::new(), Arc::new(SetOnce::new()));
        let task = || {
            let gate = gate.clone();
            async move { *gate.wait().await }
        };
        let job = || {
            let task = task();
            || futures::executor::block_on(task)
        };
        let local_task = || {
            let (task, zero) = (task(), Rc::new(0));
            async move { task.await + *zero }
        };
        let mut handles = vec![
            tracker.spawn_on(task(), runtime.handle()),
            tracker.spawn_local_on(local_task(), &local),
            tracker.spawn_blocking_on(job(), runtime.handle()),
        ];
        local.block_on(&runtime, async {
            handles.push(tracker.spawn(task()));
            handles.push(tracker.spawn_local(local_task()));
            handles.push(tracker.spawn_blocking(job()));
            assert_eq!(tracker.len(), 6);
            gate.set(7).unwrap();
            tracker.close();
            tracker.wait().await;
            assert_eq!(Arc::strong_count(&gate), 1);
            for handle in handles {
                assert_eq!(handle.await.unwrap(), 7);
            }
        });
    }
}

#[test]
fn a_task_that_is_aborted_or_panics_leaves_the_tracker() {
    for runtime in runtimes() {
        runtime.block_on(async {
            let tracker = TaskTracker::new();
            tracker.spawn(pending::<()>()).abort();
            tracker.spawn(async { panic!("in a task") });
            tracker.spawn_blocking(|| panic!("in a job"));
            tracker.close();
            tracker.wait().await;
            assert!(tracker.is_empty());
        });
    }
}

#[test]
fn dropping_a_tracker_aborts_nothing_and_it_keeps_no_result() {
    struct Output(mpsc::Sender<()>);
    impl Drop for Output {
        fn drop(&mut self) {
            self.0.send(()).unwrap();
        }
    }
    let [_, runtime] = runtimes();
    let (go, (sender, dropped)) = (CancellationToken::new(), mpsc::channel());
    let (kept, discarded) = (TaskTracker::new(), TaskTracker::new());
    for tracker in [&kept, &discarded] {
        let (go, sender) = (go.clone(), sender.clone());
        tracker.spawn_on(async move { (go.cancelled().await, Output(sender)) }, runtime.handle());
    }
    drop((discarded, sender));
    go.cancel();
    assert_eq!(dropped.iter().count(), 2);
}

#[test]
fn a_large_future_is_spawned_without_overflowing_the_stack() {
    let [runtime, _] = runtimes();
    let spawn_large = move || {
        let task = async {
            let buffer = [1u8; 1 << 20];
            yield_now().await;
            std::hint::black_box(&buffer)[0]
        };
        let handle = TaskTracker::new().spawn_on(task, runtime.handle());
        assert_eq!(runtime.block_on(handle).unwrap(), 1);
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(spawn_large).unwrap().join().unwrap();
}

#[test]
fn a_loop_on_a_free_lock_lets_other_tasks_run() {
    let [runtime, _] = runtimes();
    runtime.block_on(async {
        let stop = Arc::new(Mutex::new(false));
        let setter = stop.clone();
        spawn(async move { *setter.lock().await = true });
        while !*stop.lock().await {}
    });
}

#[test]
fn aborts_and_a_shutdown_lose_no_permit() {
    let semaphore = Arc::new(Semaphore::new(3));
    for runtime in runtimes() {
        runtime.block_on(async {
            let worker = |n: u32| {
                let semaphore = semaphore.clone();
                spawn(async move {
                    loop {
                        let _permit = semaphore.acquire_many(n % 3 + 1).await;
                        yield_now().await;
                    }
                })
            };
            let tasks: Vec<_> = (0..200).map(worker).collect();
            for task in tasks.iter().step_by(2) {
                drop(semaphore.acquire().await);
                task.abort();
            }
        });
        drop(runtime);
        assert_eq!(semaphore.available_permits(), 3);
    }
}
