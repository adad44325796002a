//! `LocalSet` and `LocalRuntime`.

use std::cell::Cell;
use std::future::ready;
use std::pin::pin;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, LocalOptions, LocalRuntime, RuntimeFlavor};
use tokio::sync::oneshot;
use tokio::task::{JoinSet, LocalSet, spawn_blocking, spawn_local, yield_now};
use tokio::time::sleep;

use crate::probes::*;

/// Is not `Send`, waits for another thread and a timer, and says which thread it ends on.
async fn local_thread() -> thread::ThreadId {
    let _held = Rc::new(());
    spawn_blocking(|| ()).await.unwrap();
    sleep(Duration::from_millis(1)).await;
    thread::current().id()
}

#[test]
fn a_sets_tasks_stay_on_its_thread() {
    for runtime in runtimes() {
        let nested = async { spawn_local(async { spawn_local(local_thread()).await }).await };
        let at = LocalSet::default().block_on(&runtime, nested).unwrap().unwrap();
        assert_eq!(at, thread::current().id());
    }
}

#[test]
fn tasks_run_only_while_the_set_does_and_awaiting_it_waits_for_all() {
    on_both(async || {
        let (set, steps) = (LocalSet::new(), Rc::new(Cell::new(0)));
        let ((release, released), step) = (oneshot::channel::<()>(), steps.clone());
        set.spawn_local(async move {
            step.set(1);
            _ = released.await;
            spawn_local(async move { (yield_now().await, step.set(2)) });
        });
        yield_now().await;
        assert_eq!(steps.get(), 0);
        set.run_until(yield_until(|| steps.get() == 1)).await;
        drop(release);
        yield_now().await;
        assert_eq!(steps.get(), 1);
        let mut set = pin!(set);
        set.as_mut().await;
        assert_eq!(steps.get(), 2);

        let again = set.spawn_local(ready(3));
        set.await;
        assert_eq!(again.await.unwrap(), 3);
    });
}

#[test]
fn a_guard_sends_spawns_to_its_set_and_guards_nest() {
    let (outer, inner, runtime) = (LocalSet::new(), LocalSet::new(), current_thread());
    assert!(
        outer.id() == outer.id() && outer.id() != inner.id() && outer.id() != runtime.handle().id()
    );
    let guard = outer.enter();
    let theirs = (inner.enter(), spawn_local(ready(()))).1;
    let ours = spawn_local(ready(()));
    drop(guard);
    runtime.block_on(outer);
    assert_eq!((ours.is_finished(), theirs.is_finished()), (true, false));
}

#[test]
fn dropping_a_set_cancels_its_tasks_and_dropping_run_until_does_not() {
    on_both(async || {
        let (set, log) = (LocalSet::new(), Log::default());
        let task = set.spawn_local(hold(log.on_drop("dropped")));
        assert!(poll_once(pin!(set.run_until(hold(())))).is_pending());
        assert_eq!(set.run_until(set.spawn_local(ready(1))).await.unwrap(), 1);
        assert_eq!(log.take(), "");
        drop(set);
        assert_eq!(log.take(), "dropped");
        assert!(task.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_tasks_panic_goes_to_its_handle_and_the_main_futures_to_the_caller() {
    for runtime in runtimes() {
        let set = LocalSet::new();
        assert!(panics(|| set.block_on(&runtime, async { panic!() })));
        let task = set.spawn_local(async { panic!() });
        assert!(set.block_on(&runtime, task).is_err_and(|error| error.is_panic()));
    }
}

#[test]
fn a_local_runtime_needs_no_set() {
    let built = Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
    for runtime in [LocalRuntime::new().unwrap(), built.unwrap()] {
        assert_eq!(runtime.handle().runtime_flavor(), RuntimeFlavor::CurrentThread);
        let handle = runtime.handle().clone();
        let sent = thread::spawn(move || handle.spawn(async { spawn_local(local_thread()).await }));
        let tasks =
            [runtime.spawn_local(local_thread()), (runtime.enter(), spawn_local(local_thread())).1];
        runtime.block_on(async {
            let mut set = JoinSet::new();
            set.spawn_local(local_thread());
            let mut threads = set.join_all().await;
            threads.extend(futures::future::try_join_all(tasks).await.unwrap());
            threads.push(sent.join().unwrap().await.unwrap().unwrap());
            assert_eq!(threads, [thread::current().id(); 4]);
            assert_eq!(Handle::current().id(), runtime.handle().id());
        });
        let job = runtime.spawn_blocking(|| thread::current().id());
        assert_ne!(runtime.block_on(job).unwrap(), thread::current().id());
        assert_eq!(runtime.metrics().num_workers(), 1);
    }
}

#[test]
fn a_local_runtime_that_does_not_wait_leaves_only_jobs_behind() {
    let briefly = |runtime: LocalRuntime| runtime.shutdown_timeout(Duration::from_millis(1));
    for end in [LocalRuntime::shutdown_background, briefly] {
        let (runtime, held) = (LocalRuntime::new().unwrap(), Rc::new(()));
        let [(started, start), (release, released)] = [mpsc::channel(), mpsc::channel()];
        let job = runtime.spawn_blocking(move || (started.send(()), released.recv(), 7).2);
        runtime.spawn_local(hold(held.clone()));
        receive(&start);
        end(runtime);
        assert_eq!(Rc::strong_count(&held), 1);
        drop(release);
        assert_eq!(futures::executor::block_on(job).unwrap(), 7);
    }
}

#[tokio::test(start_paused = true)]
async fn run_until_ends_before_a_task_whose_timer_is_due_at_the_same_time() {
    let (set, step) = (LocalSet::new(), Duration::from_millis(5));
    let task = set.spawn_local(sleep(3 * step));
    let mut steps = 0;
    while !task.is_finished() {
        set.run_until(sleep(step)).await;
        steps += 1;
    }
    assert_eq!(steps, 4);
}
