use futures::FutureExt;
use futures::channel::oneshot;
use rt_core::{JoinSet, yield_now};

use crate::probes::*;

#[test]
fn results_come_in_completion_order() {
    for runtime in serial_runtimes() {
        in_task(&runtime, async {
            let mut random = fastrand::Rng::with_seed(1);
            let mut set = JoinSet::new();
            for size in [1, 10, 5000, 3] {
                let start = |n| {
                    let (go, gone) = oneshot::channel::<()>();
                    (n, go, set.spawn(gone.map(move |_| n)))
                };
                let mut tasks: Vec<_> = (0..size).map(start).collect();
                random.shuffle(&mut tasks);
                let mut expected = Vec::new();
                for (n, go, task) in tasks {
                    drop(go);
                    yield_until(|| task.is_finished()).await;
                    expected.push((task.id(), n));
                }
                assert_eq!(set.len(), size);
                for expected in expected {
                    assert_eq!(set.join_next_with_id().await.unwrap().unwrap(), expected);
                }
                assert!(set.join_next().await.is_none() && set.is_empty());
            }
        });
    }
}

#[test]
fn dropping_aborts_shutdown_waits_and_detaching_does_neither() {
    for runtime in all_runtimes() {
        runtime.block_on(async {
            let drops = Counter::default();
            let full = || (0..50).map(|_| hold(drops.on_drop())).collect::<JoinSet<()>>();
            full().shutdown().await;
            assert_eq!(drops.get(), 50);
            drop(full());
            yield_until(|| drops.get() == 100).await;

            let (mut set, (go, gone)) = (JoinSet::new(), oneshot::channel());
            let (done, finished) = oneshot::channel();
            set.spawn(async { done.send(gone.await) });
            set.detach_all();
            assert!(set.join_next().await.is_none());
            drop(set);
            go.send(4).unwrap();
            assert_eq!(finished.await, Ok(Ok(4)));
        });
    }
}

#[test]
fn a_dropped_join_next_loses_nothing() {
    for runtime in all_runtimes() {
        runtime.block_on(async {
            let mut set: JoinSet<usize> = (0..1000).map(|n| yield_now().map(move |()| n)).collect();
            let mut sum = 0;
            while !set.is_empty() {
                match set.join_next().now_or_never() {
                    Some(result) => sum += result.unwrap().unwrap(),
                    None => yield_now().await,
                }
            }
            assert_eq!(sum, 999 * 1000 / 2);
        });
    }
}

#[test]
fn failures_carry_their_ids_and_join_all_passes_a_panic_on() {
    let runtime = workers(2);
    let mut set = JoinSet::<()>::new();
    let aborted = set.spawn_on(hold(()), runtime.handle());
    assert!(set.try_join_next().is_none());
    set.abort_all();
    let error = runtime.block_on(set.join_next()).unwrap().unwrap_err();
    assert!(error.is_cancelled() && error.id() == aborted.id());

    set.spawn_blocking_on(|| panic!("in a job"), runtime.handle());
    assert_eq!(panic_message(|| runtime.block_on(set.join_all())), "in a job");
}

#[test]
fn tasks_that_outlast_a_burst_keep_their_order_among_newer_ones() {
    in_task(&current_thread(), async {
        let (mut set, mut lasting, mut random) =
            (JoinSet::new(), Vec::new(), fastrand::Rng::with_seed(1));
        for n in 0..10_000 {
            if n % 100 == 0 {
                let (go, gone) = oneshot::channel::<()>();
                lasting.push((set.spawn(gone.map(drop)).id(), go));
            } else {
                set.spawn(async {});
            }
            while n % 5000 == 4990 && set.len() > lasting.len() {
                set.join_next().await.unwrap().unwrap();
            }
        }
        while set.len() > lasting.len() {
            set.join_next().await.unwrap().unwrap();
        }
        random.shuffle(&mut lasting);
        let expected: Vec<_> = lasting.into_iter().map(|(id, _)| id).collect();
        for id in expected {
            assert_eq!(set.join_next_with_id().await.unwrap().unwrap().0, id);
        }
    });
}

#[test]
fn a_joiner_that_waits_through_detach_all_hears_of_the_next_task() {
    let (runtime, mut set, woken) = (current_thread(), JoinSet::new(), Counter::default());
    set.spawn_on(hold(()), runtime.handle());
    assert!(set.poll_join_next(&mut std::task::Context::from_waker(&woken.waker())).is_pending());
    set.detach_all();
    set.spawn_on(async {}, runtime.handle());
    runtime.block_on(yield_now());
    assert_eq!(woken.get(), 1);
}
