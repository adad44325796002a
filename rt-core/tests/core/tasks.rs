use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;

use futures::channel::oneshot;
use rt_core::{spawn, yield_now};

use crate::probes::*;

#[test]
fn spawn_never_polls_inline_so_it_is_safe_under_a_lock() {
    for runtime in all_runtimes() {
        in_task(&runtime, async {
            let lock = Arc::new(Mutex::new(0));
            let child = {
                let (mut guard, lock) = (lock.lock().unwrap(), Arc::clone(&lock));
                let child = spawn(async move { *lock.lock().unwrap() });
                *guard = 7;
                child
            };
            assert_eq!(child.await.unwrap(), 7);
        });
    }
}

#[test]
fn the_last_task_that_a_poll_spawns_runs_first_only_on_multi_thread() {
    let expected = [["a", "b", "c"], ["c", "a", "b"]];
    for (runtime, expected) in serial_runtimes().iter().zip(expected) {
        let log = Log::default();
        let tasks = ["a", "b", "c"].map(|name| log.task(name));
        in_task(runtime, async { futures::future::join_all(tasks.map(spawn)).await });
        assert_eq!(log.entries(), expected);
    }
}

#[test]
fn on_current_thread_the_spawns_of_tasks_keep_their_order_and_so_do_those_of_other_threads() {
    let (runtime, log) = (current_thread(), Log::default());
    runtime.spawn(log.task("before"));
    runtime.block_on(async {
        let from_afar = |name| {
            std::thread::scope(|scope| {
                scope.spawn(|| runtime.spawn(log.task(name))).join().unwrap()
            })
        };
        let inside = |name| spawn(log.task(name));
        let tasks = [inside("in 1"), from_afar("out 1"), inside("in 2"), from_afar("out 2")];
        futures::future::try_join_all(tasks).await.unwrap();
    });
    let without =
        |kind| Vec::from_iter(log.entries().into_iter().filter(|it| !it.starts_with(kind)));
    assert_eq!(without("out"), ["before", "in 1", "in 2"]);
    assert_eq!(without("in"), ["before", "out 1", "out 2"]);
}

#[test]
fn idle_workers_steal_until_every_one_has_a_task() {
    let runtime = workers(4);
    for _ in 0..20 {
        let arrived = Counter::default();
        let meet = move || {
            let arrived = arrived.clone();
            spawn(async move {
                arrived.bump();
                wait_until(|| arrived.get() == 4);
                rt_core::worker_index().unwrap()
            })
        };
        let indices = in_task(&runtime, async move {
            futures::future::try_join_all([meet(), meet(), meet(), meet()]).await.unwrap()
        });
        assert_eq!(HashSet::from_iter(indices), HashSet::from([0, 1, 2, 3]));
    }
}

#[test]
fn endless_tiny_work_spreads_to_every_worker() {
    let seen = Arc::new(Mutex::new(HashSet::new()));
    in_task(&workers(4), async move {
        let spin = |_| {
            let seen = Arc::clone(&seen);
            spawn(yield_until(move || {
                let mut seen = seen.lock().unwrap();
                seen.insert(rt_core::worker_index());
                seen.len() == 4
            }))
        };
        futures::future::try_join_all((0..64).map(spin)).await.unwrap();
    });
}

#[test]
fn a_join_error_tells_a_panic_with_its_payload_from_a_cancellation() {
    for runtime in all_runtimes() {
        runtime.block_on(async {
            let task = spawn(async { std::panic::panic_any(42_u8) });
            let id = task.id();
            let error = task.await.unwrap_err();
            assert!(error.is_panic() && !error.is_cancelled() && error.id() == id);
            assert_eq!(error.into_panic().downcast_ref(), Some(&42_u8));

            let error = spawn(async { panic!("out of {}", "cheese") }).await.unwrap_err();
            assert!(error.to_string().ends_with(r#"panicked with message "out of cheese""#));

            let task = spawn(hold(()));
            task.abort();
            let error = task.await.unwrap_err();
            assert!(error.is_cancelled() && error.try_into_panic().is_err());
        });
    }
}

#[test]
fn dropping_the_handle_detaches() {
    for runtime in all_runtimes() {
        for poll_handle_first in [false, true] {
            let ((go, gone), (done, finished)) = (oneshot::channel(), oneshot::channel());
            runtime.block_on(async {
                let mut task = spawn(async { done.send(gone.await) });
                if poll_handle_first {
                    poll_fn(|cx| Poll::Ready(Pin::new(&mut task).poll(cx).is_pending())).await;
                }
                drop(task);
                go.send(5).unwrap();
                assert_eq!(finished.await, Ok(Ok(5)));
            });
        }
    }
}

#[test]
fn the_future_is_dropped_before_an_aborted_handle_resolves() {
    for runtime in all_runtimes() {
        for (started, busy, remote) in (0..8).map(|n| (n & 1 != 0, n & 2 != 0, n & 4 != 0)) {
            let (drops, polls) = (Counter::default(), Counter::default());
            let (guard, polled) = (drops.on_drop(), polls.clone());
            runtime.block_on(async {
                let task = spawn(async move {
                    polled.bump();
                    yield_until(|| !busy).await;
                    hold(guard).await;
                });
                yield_until(|| !started || polls.get() == 1).await;
                let abort = task.abort_handle();
                if remote {
                    std::thread::spawn(move || abort.abort()).join().unwrap();
                } else {
                    task.abort();
                }
                assert!(task.await.unwrap_err().is_cancelled());
                assert_eq!(drops.get(), 1);
            });
        }
    }
}

#[test]
fn abort_never_interrupts_a_poll_and_a_finished_task_keeps_its_result() {
    let runtime = workers(1);
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let task = runtime.spawn(async move {
        entered.send(()).unwrap();
        receive(&released)
    });
    receive(&has_entered);
    task.abort();
    assert!(!task.is_finished());
    release.send(9).unwrap();
    wait_until(|| task.is_finished());
    task.abort();
    assert_eq!(runtime.block_on(task).unwrap(), 9);
}

#[test]
fn a_task_can_abort_itself() {
    for runtime in all_runtimes() {
        let (send, own) = oneshot::channel::<rt_core::AbortHandle>();
        let task = runtime.spawn(async {
            own.await.unwrap().abort();
            yield_now().await;
            unreachable!("the abort takes effect at the next await");
        });
        send.send(task.abort_handle()).unwrap();
        assert!(runtime.block_on(task).unwrap_err().is_cancelled());
    }
}

#[test]
fn a_panic_in_a_destructor_harms_no_worker_and_no_other_task() {
    for runtime in all_runtimes() {
        runtime.block_on(async {
            let aborted = spawn(hold(bomb()));
            aborted.abort();
            assert!(aborted.await.unwrap_err().is_panic());

            let guard = bomb();
            let finished = spawn(poll_fn(move |_| Poll::Ready(size_of_val(&guard))));
            assert!(finished.await.unwrap_err().is_panic());

            let unclaimed = spawn(async move { bomb() });
            yield_until(|| unclaimed.is_finished()).await;
            drop(unclaimed);

            let (go, gone) = oneshot::channel::<()>();
            let detached = spawn(async move { (gone.await, bomb()) }).abort_handle();
            drop(go);
            yield_until(|| detached.is_finished()).await;

            let payload = spawn(async move { std::panic::panic_any(bomb()) });
            yield_until(|| payload.is_finished()).await;
            drop(payload);

            assert_eq!(spawn(async { 1 }).await.unwrap(), 1);
        });
    }
}

#[test]
fn ids_are_unique_and_known_inside_tasks_only() {
    for runtime in all_runtimes() {
        runtime.block_on(async {
            assert_eq!(rt_task::try_id(), None);
            let mut seen = HashSet::new();
            for _ in 0..5000 {
                let inner = spawn(async { (rt_task::id(), spawn(async { rt_task::id() }).await) });
                let id = inner.id();
                let (own, child) = inner.await.unwrap();
                assert!(own == id && seen.insert(own) && seen.insert(child.unwrap()));
            }
        });
    }
}

#[test]
fn a_future_of_a_mebibyte_is_copied_on_the_stack_once_at_most() {
    const MIB: usize = 1 << 20;
    fn large() -> impl Future<Output = u8> + Send + 'static {
        // The bytes live in the future, and on no stack.
        struct Large([std::mem::MaybeUninit<u8>; MIB]);
        impl Future for Large {
            type Output = u8;
            fn poll(self: Pin<&mut Self>, _: &mut std::task::Context<'_>) -> Poll<u8> {
                Poll::Ready((self.0.len() / MIB) as u8)
            }
        }
        const { Large([std::mem::MaybeUninit::uninit(); MIB]) }
    }
    let cases: [fn(&rt_core::Runtime) -> u8; 4] = [
        |runtime| runtime.block_on(large()),
        |runtime| runtime.block_on(runtime.spawn(large())).unwrap(),
        |runtime| runtime.block_on((runtime.enter(), spawn(large())).1).unwrap(),
        |runtime| rt_core::LocalSet::new().block_on(runtime, large()),
    ];
    // One copy is the caller's, and one is the argument of `Box::pin`.
    let thread = std::thread::Builder::new().stack_size(2 * MIB + MIB / 2);
    let run = move || all_runtimes().map(|runtime| cases.map(|case| case(&runtime)));
    assert_eq!(thread.spawn(run).unwrap().join().unwrap(), [[1; 4]; 3]);
}
