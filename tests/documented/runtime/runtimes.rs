//! `Runtime` and `Handle`: who runs what, and the context.

use std::cell::RefCell;
use std::future::{poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Handle, LocalRuntime, RuntimeFlavor, worker_index};
use tokio::sync::oneshot;
use tokio::task::{block_in_place, spawn_blocking, yield_now};
use tokio::time::sleep;

use crate::probes::*;

const MOMENT: Duration = Duration::from_millis(1);

#[test]
fn block_on_runs_its_future_on_the_calling_thread_and_passes_its_panic_on() {
    for runtime in runtimes() {
        let here = thread::current().id();
        assert_eq!(runtime.block_on(async { thread::current().id() }), here);
        assert_eq!(runtime.handle().block_on(async { thread::current().id() }), here);
        let panic = catch_unwind(|| runtime.block_on(async { panic_any(7_u8) })).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&7_u8));
        assert!(panics(|| runtime.handle().block_on(async { panic!() })));
        assert!(Handle::try_current().is_err());
        assert_eq!(runtime.block_on(runtime.spawn(ready(1))).unwrap(), 1);
    }
}

#[test]
fn multi_thread_runs_tasks_with_nobody_in_block_on() {
    let (runtime, (sender, receiver)) = (workers(1), mpsc::channel());
    runtime.spawn(async move { (sleep(MOMENT).await, sender.send(thread::current().id())) });
    assert_ne!(receive(&receiver), thread::current().id());
}

#[test]
fn current_thread_runs_tasks_only_in_the_runtimes_block_on() {
    let (runtime, (resume, resumed)) = (current_thread(), oneshot::channel::<()>());
    let log = Log::default();
    let noted = log.clone();
    let task =
        runtime.spawn(async move { (noted.note("first"), resumed.await, noted.note("second")) });
    runtime.handle().block_on(async { (yield_now().await, spawn_blocking(|| ()).await.unwrap()) });
    assert_eq!(log.take(), "");
    runtime.block_on(yield_until(|| log.take() == "first"));
    drop(resume);
    assert_eq!(log.take(), "");
    _ = runtime.block_on(task).unwrap();
    assert_eq!(log.take(), "second");
}

#[test]
fn a_second_block_on_uses_the_first_ones_driver_and_then_takes_it_over() {
    let runtime = &current_thread();
    let [(entered, inside), (leave, told)] = [oneshot::channel::<()>(), oneshot::channel()];
    thread::scope(|scope| {
        let first = scope.spawn(move || {
            runtime.block_on(async { (drop(entered), told.await, worker_index()).2 })
        });
        _ = inside.blocking_recv();
        runtime.handle().block_on(async { sleep(MOMENT).await });
        runtime.block_on(async {
            sleep(MOMENT).await;
            assert_eq!(worker_index(), None);
            drop(leave);
            assert_eq!(first.join().unwrap(), Some(0));
            tokio::spawn(sleep(MOMENT)).await.unwrap();
            assert_eq!(worker_index(), Some(0));
        });
    });
}

#[test]
fn only_a_worker_has_an_index() {
    assert_eq!(worker_index(), None);
    for (runtime, in_block_on) in runtimes().into_iter().zip([Some(0), None]) {
        assert_eq!(runtime.block_on(async { worker_index() }), in_block_on);
        assert_eq!(runtime.handle().block_on(async { worker_index() }), None);
        assert_eq!(runtime.block_on(runtime.spawn_blocking(worker_index)).unwrap(), None);
        let index = runtime.block_on(runtime.spawn(async { worker_index() })).unwrap();
        assert!(index.unwrap() < runtime.metrics().num_workers());
        assert_eq!((runtime.enter(), worker_index()).1, None);
    }
    assert_eq!(LocalRuntime::new().unwrap().block_on(async { worker_index() }), Some(0));
}

#[test]
fn the_context_is_there_in_tasks_and_jobs_and_under_a_guard_and_nests() {
    let current = || Handle::try_current().ok().map(|handle| handle.id());
    let [outer, inner] = runtimes();
    assert_eq!(outer.handle().runtime_flavor(), RuntimeFlavor::CurrentThread);
    assert_eq!(inner.handle().runtime_flavor(), RuntimeFlavor::MultiThread);
    let _outer = outer.enter();
    for runtime in [&outer, &inner] {
        let id = Some(runtime.handle().clone().id());
        assert_eq!(runtime.block_on(async { current() }), id);
        assert_eq!(runtime.block_on(runtime.spawn(async move { current() })).unwrap(), id);
        assert_eq!(runtime.block_on(runtime.spawn_blocking(current)).unwrap(), id);
        assert_eq!(runtime.block_on(async { thread::spawn(current).join().unwrap() }), None);
        let (timer, task) = {
            let _inner = runtime.enter();
            (sleep(MOMENT), tokio::spawn(async move { current() }))
        };
        assert_eq!(runtime.block_on(async { (timer.await, task.await.unwrap()).1 }), id);
        assert_eq!(current(), Some(outer.handle().id()));
    }
    assert_ne!(outer.handle().id().to_string(), inner.handle().id().to_string());
}

#[test]
fn try_current_says_that_the_context_is_missing_and_never_panics() {
    let error = Handle::try_current().unwrap_err();
    assert!(error.is_missing_context() && !error.is_thread_local_destroyed());
    assert!(std::error::Error::source(&error).is_none() && error.to_string().contains("runtime"));

    thread_local!(static AT_EXIT: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    let (sender, receiver) = mpsc::channel();
    thread::spawn(|| {
        AT_EXIT.set(Some(Box::new(OnDrop(move || _ = sender.send(Handle::try_current())))));
        current_thread().block_on(ready(()));
    });
    let error = receive(&receiver).unwrap_err();
    assert_ne!(error.is_missing_context(), error.is_thread_local_destroyed());
}

#[test]
fn a_job_may_block_on_its_runtime() {
    on_both(async || {
        let job = spawn_blocking(|| Handle::current().block_on(tokio::spawn(sleep(MOMENT))));
        job.await.unwrap().unwrap();
    });
}

#[test]
fn block_in_place_lets_other_tasks_run_and_may_block_on_a_runtime() {
    let runtime = Arc::new(workers(1));
    let inner = runtime.clone();
    let task = runtime.spawn(async move {
        let (sender, receiver) = mpsc::channel();
        tokio::spawn(async move { (yield_now().await, sender.send(1)) });
        let id = tokio::task::id();
        block_in_place(move || {
            assert_eq!(tokio::task::id(), id);
            let nested = async { (yield_now().await, block_in_place(|| 2)).1 };
            receive(&receiver)
                + Handle::current().block_on(nested)
                + inner.block_on(ready(3))
                + current_thread().block_on(ready(4))
        })
    });
    assert_eq!(runtime.block_on(task).unwrap(), 10);
}

#[test]
fn block_in_place_is_a_plain_call_where_no_tasks_run() {
    assert_eq!(block_in_place(|| 1), 1);
    assert_eq!(workers(1).block_on(async { block_in_place(|| 1) }), 1);
    for runtime in runtimes() {
        assert_eq!((runtime.enter(), block_in_place(|| 1)).1, 1);
        assert_eq!(runtime.block_on(runtime.spawn_blocking(|| block_in_place(|| 1))).unwrap(), 1);
    }
}

#[test]
fn block_in_place_runs_under_a_handles_block_on() {
    for runtime in runtimes() {
        assert_eq!(runtime.handle().block_on(async { block_in_place(|| 1) }), 1);
    }
}

#[test]
fn a_yield_is_delivered_though_its_poll_goes_on_to_block_return_or_unwind() {
    let (runtime, wakes) = (workers(1), Counter::new());
    let task = runtime.spawn(async move {
        assert!(poll_with(yield_now(), &wakes.waker()).is_pending());
        block_in_place(|| wait_until(|| wakes.get() == 1));
        block_in_place(|| futures::executor::block_on(yield_now()));
    });
    runtime.block_on(task).unwrap();

    for unwinds in [false, true] {
        let (runtime, wakes) = (current_thread(), Counter::new());
        let main =
            async { assert!(poll_with(yield_now(), &wakes.waker()).is_pending() && !unwinds) };
        assert_eq!(catch_unwind(AssertUnwindSafe(|| runtime.block_on(main))).is_err(), unwinds);
        assert_eq!(wakes.get(), 1);
    }
}

#[test]
fn a_block_on_inside_another_does_not_take_its_wake() {
    let mut polls = 0;
    workers(1).block_on(poll_fn(|cx| {
        polls += 1;
        if polls == 2 {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        block_in_place(|| Handle::current().block_on(async { sleep(MOMENT).await }));
        Poll::Pending
    }));
}
