//! What the runtime does with wakers, its own and other executors'.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::{JoinSet, LocalSet, yield_now};

use crate::probes::*;

/// Runs one closure when it is woken, and has `D` to drop.
struct Foreign<D>(Box<dyn Fn() + Send + Sync>, D);

impl<D> Wake for Foreign<D> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }
}

fn foreign(wake: impl Fn() + Send + Sync + 'static, held: impl Send + Sync + 'static) -> Waker {
    Arc::new(Foreign(Box::new(wake), held)).into()
}

fn panicking(wakes: &Arc<Counter>) -> Waker {
    let bump = wakes.hook();
    let wake = move || {
        bump();
        panic!("in `wake`")
    };
    foreign(wake, ())
}

#[test]
fn a_clone_of_a_waker_will_wake_the_same() {
    let is_recognised = || poll_fn(|cx| Poll::Ready(cx.waker().clone().will_wake(cx.waker())));
    for runtime in runtimes() {
        assert!(runtime.block_on(is_recognised()) && runtime.handle().block_on(is_recognised()));
        assert!(runtime.block_on(runtime.spawn(is_recognised())).unwrap());
    }
}

#[tokio::test]
async fn a_handle_gives_its_waker_up_when_it_is_dropped_or_given_another() {
    let [first, second] = [Counter::new(), Counter::new()];
    let mut task = tokio::spawn(hold(()));
    assert!(poll_with(&mut task, &first.waker()).is_pending());
    assert!(poll_with(&mut task, &second.waker()).is_pending());
    assert_eq!([&first, &second].map(Arc::strong_count), [1, 2]);
    drop(task);
    assert_eq!(Arc::strong_count(&second), 1);
}

#[test]
fn a_joiner_that_panics_when_woken_or_dropped_harms_neither_the_result_nor_the_runtime() {
    on_both(async || {
        for (in_wake, in_drop) in [(true, false), (false, true)] {
            let (drops, (sender, receiver)) = (Counter::new(), oneshot::channel());
            let (mut task, bump) = (tokio::spawn(receiver), drops.hook());
            let held = OnDrop(move || (bump(), assert!(!in_drop)).1);
            assert!(poll_with(&mut task, &foreign(move || assert!(!in_wake), held)).is_pending());
            sender.send(7).unwrap();
            yield_until(|| task.is_finished()).await;
            let mut result = Poll::Pending;
            _ = panics(|| result = poll_with(&mut task, Waker::noop()));
            _ = panics(|| drop(task));
            assert!(matches!(result, Poll::Ready(Ok(Ok(7)))));
            yield_until(|| drops.get() == 1).await;
            tokio::spawn(ready(())).await.unwrap();
        }
    });
}

#[tokio::test]
async fn a_handle_is_whole_after_the_waker_that_it_replaces_panics_in_its_drop() {
    let (sender, receiver) = oneshot::channel();
    let mut task = tokio::spawn(receiver);
    assert!(poll_with(&mut task, &foreign(|| (), OnDrop(|| panic!("in `drop`")))).is_pending());
    _ = panics(|| poll_with(&mut task, Waker::noop()));
    sender.send(7).unwrap();
    assert_eq!(task.await.unwrap(), Ok(7));
}

#[tokio::test]
async fn the_waker_that_a_set_replaces_may_end_one_of_its_tasks_as_it_is_dropped() {
    let (mut set, other) = (JoinSet::new(), workers(1));
    let (sender, receiver) = oneshot::channel::<()>();
    let task = set.spawn_on(receiver, other.handle());
    let mut sender = Some(sender);
    let ends_the_task = OnDrop(move || {
        sender.take();
        wait_until(|| task.is_finished());
    });
    assert!(
        set.poll_join_next(&mut Context::from_waker(&foreign(|| (), ends_the_task))).is_pending()
    );
    assert!(set.join_next().await.unwrap().unwrap().is_err());
    other.shutdown_background();
}

#[test]
fn a_sets_waker_that_panics_loses_no_task() {
    let (runtime, wakes, (sender, receiver)) =
        (current_thread(), Counter::new(), oneshot::channel());
    let mut set = LocalSet::new();
    let task = set.spawn_local(receiver);
    set.block_on(&runtime, set.spawn_local(ready(()))).unwrap();
    runtime.block_on(async { assert!(poll_with(&mut set, &panicking(&wakes)).is_pending()) });
    _ = panics(|| sender.send(7));
    assert_eq!(wakes.get(), 1);
    assert_eq!(set.block_on(&runtime, task).unwrap(), Ok(7));
}

#[test]
fn a_waker_that_panics_after_a_yield_leaves_the_runtime_running() {
    for runtime in runtimes() {
        let wakes = Counter::new();
        let waker = panicking(&wakes);
        _ = runtime.block_on(runtime.spawn(async move { poll_with(yield_now(), &waker) }));
        runtime.block_on(yield_until(|| wakes.get() == 1));
        runtime.block_on(runtime.spawn(yield_now())).unwrap();
    }
}

#[test]
fn a_timers_waker_that_panics_leaves_current_thread_its_driver() {
    let (runtime, wakes) = (current_thread(), Counter::new());
    let sleep = |millis| (runtime.enter(), tokio::time::sleep(Duration::from_millis(millis))).1;
    let mut timer = pin!(sleep(3_600_000));
    assert!(poll_with(timer.as_mut(), &panicking(&wakes)).is_pending());
    _ = panics(|| {
        timer.as_mut().reset(tokio::time::Instant::now() + Duration::from_millis(2));
        runtime.block_on(sleep(5));
    });
    assert_eq!(wakes.get(), 1);
    runtime.block_on(sleep(1));
}
