//! Whole runtimes, with only the poller and the clock replaced. Loom reports a lost wake-up as a
//! deadlock, and a task that shutdown missed as a leak.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};

use rt_task::clock;
use rt_task::loom::{Plain, model, shallow_model, thread};
use rt_task::park::block_on;

use crate::scheduler::shutdown::shut_down;
use crate::worker::Worker;
use crate::{Builder, JoinHandle, Runtime};

fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
}

fn assert_cancelled<T>(mut task: JoinHandle<T>) {
    assert!(task.try_join().unwrap().is_err_and(|error| error.is_cancelled()));
}

/// A task that waits for ever, and its waker.
fn waiting_task(runtime: &Runtime) -> (JoinHandle<()>, Waker) {
    let (send, receive) = std::sync::mpsc::channel();
    let task = runtime.spawn(poll_fn(move |cx| {
        let _ = send.send(cx.waker().clone());
        Poll::Pending
    }));
    runtime.block_on(runtime.spawn(async {})).unwrap();
    (task, receive.try_recv().unwrap())
}

#[test]
fn a_task_from_outside_wakes_a_worker_that_is_going_to_sleep() {
    shallow_model(|| {
        let (runtime, memory) = (workers(1), Plain::new());
        let theirs = memory.clone();
        assert_eq!(block_on(runtime.spawn(async move { theirs.bump() })).unwrap(), 1);
        assert_eq!(memory.bump(), 2);
    });
}

#[test]
fn a_foreign_wake_reaches_block_on_as_it_goes_to_sleep() {
    model(|| {
        let (job, done) = rt_task::job(|| 5);
        let other = thread::spawn(|| job.run());
        assert_eq!(current_thread().block_on(done).unwrap(), 5);
        other.join().unwrap();
    });
}

#[test]
fn two_calls_of_block_on_pass_the_worker_between_them() {
    model(|| {
        let runtime = Arc::new(current_thread());
        let theirs = Arc::clone(&runtime);
        let other = thread::spawn(move || theirs.block_on(async {}));
        assert_eq!(runtime.block_on(runtime.spawn(async { 1 })).unwrap(), 1);
        other.join().unwrap();
    });
}

#[test]
fn shutdown_races_with_the_end_of_a_job_whether_or_not_it_waits() {
    for deadline in [None, Some(clock::to_instant(0))] {
        model(move || {
            let threads = std::sync::atomic::AtomicU8::new(0);
            let only_one = move |spawn: &mut dyn FnMut()| {
                (threads.fetch_add(1, Relaxed) == 0).then(spawn);
            };
            let runtime =
                Builder::new_current_thread().around_thread_spawn(only_one).build().unwrap();
            let job = runtime.spawn_blocking(|| ());
            // Loom never times a wait out, so this returns only once some thread has finished.
            shut_down(&runtime.handle().scheduler, true, deadline);
            assert!(job.is_finished());
        });
    }
}

/// Closing the pool passes a fence too, which hides this one from the models of a whole shutdown.
#[test]
fn a_runner_that_leaves_is_seen_by_the_closer_or_sees_the_closing() {
    model(|| {
        let handle = Builder::new_current_thread().open(1, None).unwrap();
        let (guard, theirs) = (handle.scheduler.runners.enter(), handle.clone());
        let closer = thread::spawn(move || {
            theirs.scheduler.close();
            theirs.scheduler.runners.is_vacant()
        });
        drop(guard);
        handle.scheduler.stir_finisher();
        let stirs = handle.scheduler.is_closed();
        assert!(closer.join().unwrap() || stirs);
    });
}

#[test]
fn shutdown_races_with_a_spawn() {
    for runtime in [current_thread, || workers(1)] {
        shallow_model(move || {
            let runtime = runtime();
            let handle = runtime.handle().clone();
            let spawner = thread::spawn(move || handle.spawn(pending::<()>()));
            drop(runtime);
            assert_cancelled(spawner.join().unwrap());
        });
    }
}

#[test]
fn try_spawn_races_with_block_on_starting_and_with_shutdown() {
    for drives in [true, false] {
        model(move || {
            let (runtime, (job, done)) = (current_thread(), rt_task::job(|| ()));
            let handle = runtime.handle().clone();
            let spawner = thread::spawn(move || _ = handle.try_spawn(async { job.run() }, drop));
            if drives {
                runtime.block_on(done).unwrap();
            } else {
                drop(runtime);
                assert!(block_on(done).unwrap_err().is_cancelled());
            }
            spawner.join().unwrap();
        });
    }
}

#[test]
fn shutdown_races_with_a_foreign_wake() {
    model(|| {
        let runtime = current_thread();
        let (task, waker) = waiting_task(&runtime);
        let other = thread::spawn(|| waker.wake());
        drop(runtime);
        assert_cancelled(task);
        other.join().unwrap();
    });
}

#[test]
fn shutdown_races_with_a_thread_that_is_running_tasks() {
    model(|| {
        let runtime = Arc::new(current_thread());
        let (task, theirs) = (runtime.spawn(pending::<()>()), runtime.clone());
        let runner = thread::spawn(move || theirs.block_on(crate::yield_now()));
        assert!(runtime.shutdown_within(None));
        assert_cancelled(task);
        runner.join().unwrap();
    });
}

#[test]
fn shutdown_races_with_a_worker_being_handed_on() {
    shallow_model(|| {
        let runtime = workers(1);
        let task = runtime.spawn(async { (crate::block_in_place(|| ()), pending::<()>().await) });
        drop(runtime);
        assert_cancelled(task);
    });
}

#[test]
fn a_rescue_races_with_the_stuck_worker_coming_back() {
    model(|| {
        let handle = Builder::new_multi_thread().open(2, None).unwrap();
        let run_as = |handle: &crate::Handle, index, first: &dyn Fn(&Worker<'_>)| {
            let worker = Worker::claim(&handle.scheduler, index, None).unwrap();
            worker.as_current(|| {
                first(&worker);
                while let Some(task) = worker.classes.next() {
                    worker.poll(task);
                }
            });
        };
        let theirs = handle.clone();
        let rescuer = thread::spawn(move || {
            run_as(&theirs, 1, &|worker| {
                worker.rescue(0);
                worker.take_any_work();
            });
        });
        let runs = [Plain::new(), Plain::new()];
        run_as(&handle, 0, &|_| {
            for runs in runs.clone() {
                handle.spawn(async move { runs.bump() });
            }
        });
        rescuer.join().unwrap();
        assert_eq!(runs.map(|runs| runs.bump()), [2, 2]);
    });
}

#[test]
fn a_pinned_task_that_is_woken_during_a_shutdown_is_dropped_by_its_worker() {
    struct Home(thread::ThreadId);
    impl Drop for Home {
        fn drop(&mut self) {
            assert_eq!(thread::current().id(), self.0);
        }
    }
    shallow_model(|| {
        let (runtime, (send, receive)) = (workers(1), std::sync::mpsc::channel());
        let task = runtime.spawn(async move {
            poll_fn(crate::driver::pin_to_worker).await;
            let _home = Home(thread::current().id());
            poll_fn(|cx| (send.send(cx.waker().clone()), Poll::<()>::Pending).1).await;
        });
        runtime.block_on(runtime.spawn(async {})).unwrap();
        let waker = receive.try_recv().unwrap();
        let other = thread::spawn(|| waker.wake());
        drop(runtime);
        other.join().unwrap();
        assert_cancelled(task);
    });
}
