use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Poll;
use std::thread;

use futures::channel::oneshot;
use rt_core::{JoinSet, LocalRuntime, LocalSet, spawn_local, yield_now};

use crate::probes::*;

#[test]
fn local_tasks_are_polled_and_dropped_on_their_own_thread_whoever_wakes_or_aborts_them() {
    let here = thread::current().id();
    let scenario = || async move {
        let drops = Rc::new(Cell::new(0));
        let guard = || {
            let drops = Rc::clone(&drops);
            OnDrop(Some(move || drops.set(drops.get() + u32::from(thread::current().id() == here))))
        };
        let (go, gone) = oneshot::channel();
        let (first, second) = (guard(), guard());
        let woken = spawn_local(async { (gone.await, thread::current().id(), drop(first)) });
        let aborted = spawn_local(hold(second));
        yield_now().await;
        let abort = aborted.abort_handle();
        thread::spawn(move || (go.send(()), abort.abort()));
        assert_eq!(woken.await.unwrap().1, here);
        assert!(aborted.await.unwrap_err().is_cancelled());
        assert_eq!(drops.get(), 2);
    };
    for runtime in all_runtimes() {
        LocalSet::new().block_on(&runtime, scenario());
    }
    LocalRuntime::new().unwrap().block_on(scenario());
}

#[test]
fn a_set_runs_only_while_polled_and_ends_when_its_tasks_have() {
    let (runtime, set, log) = (current_thread(), LocalSet::new(), Log::default());
    set.spawn_local(log.task("direct"));
    let inner = log.task("nested");
    drop((set.enter(), spawn_local(async { drop(spawn_local(inner)) })));
    runtime.block_on(yield_now());
    assert!(log.entries().is_empty());
    runtime.block_on(set);
    assert_eq!(log.entries(), ["direct", "nested"]);
}

#[test]
fn dropping_a_set_drops_its_tasks_even_as_other_threads_wake_them() {
    let runtime = current_thread();
    for _ in 0..200 {
        let (set, drops) = (LocalSet::new(), Counter::default());
        let (go, gone) = oneshot::channel::<()>();
        let waiting = set.spawn_local(futures::future::join(gone, hold(drops.on_drop())));
        set.block_on(&runtime, yield_now());
        let late = drops.on_drop();
        let queued = set.spawn_local(hold(OnDrop(Some(|| drop(spawn_local(hold(late)))))));
        let waker = thread::spawn(|| drop(go));
        drop(set);
        assert!(drops.get() == 2 && waiting.is_finished() && queued.is_finished());
        waker.join().unwrap();
    }
}

#[test]
fn a_set_passes_from_one_run_until_to_another() {
    let set = LocalSet::new();
    let steps = set.spawn_local(async {
        for _ in 0..1000 {
            yield_now().await;
        }
    });
    let mut runs = futures::stream::FuturesUnordered::<futures::future::LocalBoxFuture<()>>::new();
    runs.push(Box::pin(set.run_until(async { steps.await.unwrap() })));
    runs.push(Box::pin(set.run_until(yield_now())));
    assert_eq!(current_thread().block_on(futures::StreamExt::count(&mut runs)), 2);
}

#[test]
fn busy_local_tasks_let_the_rest_of_the_runtime_run() {
    LocalSet::new().block_on(&current_thread(), async {
        let mut set = JoinSet::new();
        set.spawn_local(yield_until(|| false));
        assert_eq!(rt_core::spawn(async { 1 }).await.unwrap(), 1);
    });
}

#[test]
fn a_set_and_a_runtime_can_be_dropped_as_their_thread_exits() {
    thread_local!(static KEPT: RefCell<Option<(LocalSet, LocalRuntime)>> = const { RefCell::new(None) });
    let drops = Counter::default();
    let guards = (drops.on_drop(), drops.on_drop());
    let keep = || {
        let (set, runtime) = (LocalSet::new(), LocalRuntime::new().unwrap());
        set.spawn_local(hold(guards.0));
        runtime.spawn_local(hold(guards.1));
        runtime.block_on(set.run_until(yield_now()));
        KEPT.set(Some((set, runtime)));
    };
    thread::spawn(keep).join().unwrap();
    assert_eq!(drops.get(), 2);
}

#[test]
fn a_local_runtimes_handle_refuses_local_tasks_on_other_threads() {
    let runtime = LocalRuntime::new().unwrap();
    let handle = runtime.handle().clone();
    let elsewhere = move || panic_message(|| drop((handle.enter(), spawn_local(async {}))));
    assert!(thread::spawn(elsewhere).join().unwrap().contains("LocalSet::run_until"));
}

#[test]
fn block_in_place_panics_in_a_local_task() {
    LocalSet::new().block_on(&workers(1), async {
        let error = spawn_local(async { rt_core::block_in_place(|| ()) }).await.unwrap_err();
        assert!(error.to_string().contains("spawn_blocking"));
    });
}

#[test]
fn run_until_is_polled_after_two_that_overlapped_and_were_woken_late() {
    let (runtime, set) = (current_thread(), LocalSet::new());
    let wake_late = std::future::poll_fn(|cx| (cx.waker().wake_by_ref(), Poll::Ready(())).1);
    runtime.block_on(set.run_until(set.run_until(wake_late)));
    assert_eq!(runtime.block_on(set.run_until(async { 7 })), 7);
}

#[test]
fn a_run_until_inside_a_task_loses_no_wake_of_the_one_outside() {
    let (runtime, set) = (current_thread(), Rc::new(LocalSet::new()));
    let ((sender, receiver), inner) = (oneshot::channel(), Rc::clone(&set));
    let (end, never) = oneshot::channel::<()>();
    set.spawn_local(async move { inner.run_until(async { (sender.send(7), never.await) }).await });
    assert_eq!(runtime.block_on(set.run_until(receiver)), Ok(7));
    drop(end);
    runtime.block_on(set.run_until(yield_now()));
}
