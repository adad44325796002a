//! `JoinSet`.

use std::future::ready;
use std::panic::panic_any;
use std::rc::Rc;
use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{self, JoinSet, LocalSet, coop, yield_now};

use crate::probes::*;

/// A set of tasks that each end with their number when their sender is dropped.
fn gated<const N: usize>() -> (JoinSet<usize>, [Option<oneshot::Sender<()>>; N]) {
    let mut set = JoinSet::new();
    let gates = std::array::from_fn(|number| {
        let (sender, receiver) = oneshot::channel();
        set.spawn(async move { (receiver.await, number).1 });
        Some(sender)
    });
    (set, gates)
}

#[test]
fn an_empty_set_needs_no_runtime_and_gives_none() {
    let mut set = JoinSet::<()>::default();
    assert!(
        set.is_empty() && set.try_join_next().is_none() && set.try_join_next_with_id().is_none()
    );
    futures::executor::block_on(async {
        assert!(set.join_next().await.is_none() && set.join_next_with_id().await.is_none());
        set.shutdown().await;
        assert_eq!(set.join_all().await, []);
    });
}

#[tokio::test]
async fn results_come_in_the_order_of_completion_and_count_until_they_are_taken() {
    for all_at_once in [false, true] {
        let (mut set, mut gates) = gated::<3>();
        assert!(set.try_join_next().is_none());
        for number in [2, 0, 1] {
            gates[number] = None;
            let alive = Handle::current().metrics().num_alive_tasks();
            yield_until(|| Handle::current().metrics().num_alive_tasks() < alive).await;
        }
        assert_eq!(set.len(), 3);
        if all_at_once {
            assert_eq!(set.join_all().await, [2, 0, 1]);
        } else {
            assert_eq!((set.try_join_next().unwrap().unwrap(), set.len()), (2, 2));
            assert_eq!(set.join_next().await.unwrap().unwrap(), 0);
            assert_eq!((set.try_join_next_with_id().unwrap().unwrap().1, set.len()), (1, 0));
        }
    }
}

#[test]
fn each_way_to_spawn_gives_the_tasks_id_and_runs_it_where_it_says() {
    let other = workers(1);
    on_both(async || {
        let (local, mut set) = (LocalSet::new(), JoinSet::new());
        let whereabouts = || (task::id(), Handle::current().id());
        let (here, there) = (Handle::current().id(), other.handle().id());
        let handles = [
            (set.spawn(async move { whereabouts() }), here),
            (set.spawn_on(async move { whereabouts() }, other.handle()), there),
            (set.spawn_blocking(whereabouts), here),
            (set.spawn_blocking_on(whereabouts, other.handle()), there),
            (
                set.spawn_local_on(
                    async move { (Rc::new(()), yield_now().await, whereabouts()).2 },
                    &local,
                ),
                here,
            ),
            ((local.enter(), set.spawn_local(async move { whereabouts() })).1, here),
        ];
        for _ in &handles {
            let (id, seen) = local.run_until(set.join_next_with_id()).await.unwrap().unwrap();
            assert!(id == seen.0 && handles.iter().any(|(handle, at)| (handle.id(), *at) == seen));
        }
    });
}

#[test]
fn a_set_is_collected_and_extended_from_futures() {
    on_both(async || {
        let mut set: JoinSet<_> = (1..=3).map(ready).collect();
        set.extend([async { 4 }]);
        assert_eq!(set.join_all().await.iter().sum::<u8>(), 10);
    });
}

#[test]
fn dropping_aborts_abort_all_keeps_and_detach_all_lets_run() {
    on_both(async || {
        let (set, [gate]) = gated();
        drop(set);
        gate.unwrap().closed().await;

        let (mut set, _gates) = gated::<2>();
        set.abort_all();
        assert_eq!(set.len(), 2);
        assert!(set.join_next().await.unwrap().unwrap_err().is_cancelled());

        let (release, released) = oneshot::channel::<()>();
        let (sender, receiver) = oneshot::channel();
        set.spawn(async { (released.await, sender.send(7), 0).2 });
        set.detach_all();
        assert!(set.is_empty() && set.join_next().await.is_none());
        drop((set, release));
        assert_eq!(receiver.await, Ok(7));
    });
}

#[test]
fn shutdown_waits_for_the_destructors_and_ignores_panics() {
    on_both(async || {
        let (mut set, log) = (JoinSet::new(), Log::default());
        set.spawn(hold(log.on_drop("dropped")));
        set.spawn(hold(OnDrop(|| panic!("in a destructor"))));
        set.shutdown().await;
        assert_eq!((set.len(), &*log.take()), (0, "dropped"));
    });
}

#[test]
fn join_all_panics_on_a_failure_and_cancels_the_rest() {
    on_both(async || {
        for is_panic in [true, false] {
            let (mut set, [gate]) = gated();
            match is_panic {
                true => _ = set.spawn(async { panic_any(7_u8) }),
                false => set.spawn(std::future::pending()).abort(),
            }
            let payload = tokio::spawn(set.join_all()).await.unwrap_err().into_panic();
            assert_eq!(payload.downcast_ref(), is_panic.then_some(&7_u8));
            gate.unwrap().closed().await;
        }
    });
}

#[tokio::test]
async fn a_cancelled_wait_removes_nothing_and_only_the_last_waker_is_woken() {
    let (mut set, gates) = gated::<1>();
    let [first, last] = [Counter::new(), Counter::new()];
    assert!(poll_with(set.join_next(), &first.waker()).is_pending());
    assert!(poll_with(set.join_next_with_id(), &first.waker()).is_pending());
    assert!(set.poll_join_next(&mut Context::from_waker(&last.waker())).is_pending());
    assert!(set.try_join_next().is_none());
    let before = [first.get(), last.get()];
    drop(gates);
    yield_until(|| last.get() > before[1]).await;
    assert_eq!((first.get(), set.len()), (before[0], 1));
    let next = set.poll_join_next_with_id(&mut Context::from_waker(&last.waker()));
    assert!(matches!(next, Poll::Ready(Some(Ok((_, 0))))));
    assert!(matches!(
        set.poll_join_next(&mut Context::from_waker(&last.waker())),
        Poll::Ready(None)
    ));
}

#[tokio::test]
async fn with_no_budget_a_wait_is_pending_and_a_try_is_not() {
    let mut set = JoinSet::new();
    let tasks = [set.spawn(ready(7)), set.spawn(ready(7))];
    yield_until(|| tasks.iter().all(|task| task.is_finished())).await;
    while coop::has_budget_remaining() {
        coop::consume_budget().await;
    }
    assert_eq!(set.try_join_next().unwrap().unwrap(), 7);
    assert!(poll_with(set.join_next(), &Counter::new().waker()).is_pending());
    assert_eq!(set.join_all().await, [7]);
}
