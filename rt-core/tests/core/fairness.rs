use std::future::poll_fn;
use std::io::Write;
use std::pin::pin;
use std::task::Poll;

use futures::channel::mpsc::unbounded;
use futures::{FutureExt, StreamExt};
use rt_core::{JoinSet, block_in_place, spawn, spawn_blocking, yield_now};
use rt_task::coop::{self, consume_budget, has_budget_remaining};

use crate::probes::*;

/// How many units can be spent before one is refused, up to 1000.
fn spendable() -> usize {
    (0..1000).take_while(|_| consume_budget().now_or_never().is_some()).count()
}

#[test]
fn each_poll_of_a_task_or_of_block_on_has_a_budget_of_128() {
    let after_yields = |yields| async move {
        for _ in 0..yields {
            // A poll that spent all of it would have the next one rationed.
            assert!((0..127).all(|_| consume_budget().now_or_never().is_some()));
            yield_now().await;
        }
        spendable()
    };
    for runtime in all_runtimes() {
        for yields in 0..3 {
            assert_eq!(runtime.block_on(after_yields(yields)), 128);
            assert_eq!(runtime.handle().block_on(after_yields(yields)), 128);
            assert_eq!(in_task(&runtime, after_yields(yields)), 128);
        }
    }
}

#[test]
fn there_is_no_budget_outside_the_runtime_in_a_job_or_in_block_in_place() {
    assert_eq!(spendable(), 1000);
    let counts = in_task(&workers(1), async {
        let job = spawn_blocking(spendable).await.unwrap();
        yield_now().await;
        let unconstrained = coop::unconstrained(async { spendable() }).await;
        [job, unconstrained, block_in_place(spendable), spendable()]
    });
    assert_eq!(counts, [1000, 1000, 1000, 128]);
}

#[test]
fn a_join_or_a_read_costs_one_with_a_value_or_an_error_and_try_calls_nothing() {
    in_task(&current_thread(), async {
        let (ok, aborted) = (spawn(async {}), spawn(hold(())));
        aborted.abort();
        let mut set: JoinSet<()> = (0..2).map(|_| async {}).collect();
        let (socket, mut peer) = socket_pair(&rt_core::Handle::current());
        peer.write_all(&[1]).unwrap();
        yield_now().await;

        assert!(ok.await.is_ok() && aborted.await.is_err());
        assert!(set.join_next().await.is_some() && set.try_join_next().is_some());
        let waits = Counter::default();
        assert_eq!(read_byte(&socket, &waits).await.unwrap(), Some(1));
        assert!(read_byte(&socket, &waits).now_or_never().is_none());
        assert_eq!(spendable(), 128 - 4);
    });
}

#[test]
fn poll_proceed_gives_its_unit_back_unless_progress_was_made() {
    in_task(&current_thread(), async {
        poll_fn(|cx| coop::poll_proceed(cx).map(drop)).await;
        poll_fn(|cx| coop::poll_proceed(cx).map(|unit| unit.made_progress())).await;
        assert!(coop::cooperative(std::future::pending::<()>()).now_or_never().is_none());
        coop::cooperative(async {}).await;
        assert!(has_budget_remaining());
        assert_eq!(spendable(), 126);
        assert!(!has_budget_remaining());
    });
}

#[test]
fn a_task_that_yields_or_spends_its_budget_goes_to_the_back() {
    for runtime in serial_runtimes() {
        for by_budget in [false, true] {
            let log = Log::default();
            let (others, me) = (["a", "b", "c"].map(|name| log.task(name)), log.task("me"));
            in_task(&runtime, async move {
                drop(others.map(spawn));
                if by_budget {
                    spendable();
                    consume_budget().await;
                } else {
                    yield_now().await;
                }
                me.await;
            });
            assert_eq!(log.entries()[3], "me");
        }
    }
}

#[test]
fn block_ons_future_yields_to_at_least_64_queued_tasks_on_current_thread() {
    for queued in [1, 63, 64, 65, 1000] {
        let ran = Counter::default();
        current_thread().block_on(async {
            for ran in std::iter::repeat_n(ran.clone(), queued) {
                spawn(async move { ran.bump() });
            }
            yield_now().await;
            assert!(ran.get() >= queued.min(64), "{} of {queued}", ran.get());
        });
    }
}

#[test]
fn another_executor_inside_a_task_does_not_spin_for_ever_on_a_spent_budget() {
    in_task(&workers(1), async {
        let mut spend = pin!(async {
            for _ in 0..500 {
                consume_budget().await;
            }
        });
        futures::executor::block_on(&mut spend);
    });
}

#[test]
fn a_chain_of_spawns_starves_neither_the_local_nor_the_injection_queue() {
    fn chain(stop: Counter) {
        if stop.get() < 2 {
            spawn(async move { chain(stop) });
        }
    }
    for runtime in serial_runtimes() {
        let stop = Counter::default();
        let (local, injected, links) = (stop.clone(), stop.clone(), stop.clone());
        in_task(&runtime, async move {
            let local = spawn(async move { local.bump() });
            chain(links);
            local.await.unwrap();
        });
        in_task(&runtime, async move { injected.bump() });
        assert_eq!(stop.get(), 2);
    }
}

#[test]
fn two_tasks_that_wake_each_other_starve_nobody() {
    for runtime in serial_runtimes() {
        in_task(&runtime, async {
            let ((to_a, mut at_a), (to_b, mut at_b)) = (unbounded(), unbounded());
            to_a.unbounded_send(()).unwrap();
            spawn(
                async move { while at_a.next().await.map(|()| to_b.unbounded_send(())).is_some() {} },
            );
            spawn(
                async move { while at_b.next().await.map(|()| to_a.unbounded_send(())).is_some() {} },
            );
            for _ in 0..100 {
                yield_now().await;
            }
        });
    }
}

#[test]
fn a_flood_of_injected_tasks_does_not_starve_the_local_queue() {
    for runtime in serial_runtimes() {
        let handle = runtime.handle().clone();
        let local = runtime.spawn(async {
            for _ in 0..20 {
                yield_now().await;
            }
        });
        let (finished, ran) = (local.abort_handle(), Counter::default());
        let flood = std::thread::spawn(move || {
            let mut sent = 0;
            while !finished.is_finished() {
                if sent < ran.get() + 1000 {
                    let ran = ran.on_drop();
                    handle.spawn(async { drop(ran) });
                    sent += 1;
                }
            }
        });
        runtime.block_on(local).unwrap();
        flood.join().unwrap();
    }
}

#[test]
fn tasks_that_only_yield_do_not_keep_sockets_from_being_served() {
    for runtime in serial_runtimes() {
        let (socket, mut peer) = socket_pair(runtime.handle());
        in_task(&runtime, async move {
            let (waits, seen) = (Counter::default(), Counter::default());
            let (waited, read) = (waits.clone(), seen.on_drop());
            spawn(async move { drop((read_byte(&socket, &waited).await, read)) });
            yield_until(|| waits.get() > 0).await;
            peer.write_all(&[1]).unwrap();
            yield_until(|| seen.get() == 1).await;
        });
    }
}

#[test]
fn a_task_that_loops_on_a_socket_that_is_always_ready_lets_others_run() {
    for runtime in serial_runtimes() {
        let (socket, peer) = socket_pair(runtime.handle());
        drop(peer);
        in_task(&runtime, async move {
            let other = spawn(async {});
            while !other.is_finished() {
                assert_eq!(read_byte(&socket, &Counter::default()).await.unwrap(), None);
            }
        });
    }
}

#[test]
fn a_wake_during_a_poll_from_another_thread_polls_again() {
    for runtime in all_runtimes() {
        let mut polls = 0;
        let woken_thrice = poll_fn(move |cx| {
            polls += 1;
            if polls == 4 {
                return Poll::Ready(polls);
            }
            let waker = cx.waker().clone();
            std::thread::spawn(|| waker.wake()).join().unwrap();
            Poll::Pending
        });
        assert_eq!(in_task(&runtime, woken_thrice), 4);
    }
}

#[test]
fn a_yield_on_current_thread_goes_behind_tasks_from_other_threads() {
    let runtime = current_thread();
    let task = runtime.spawn(async {});
    runtime.block_on(yield_now());
    assert!(task.is_finished());
}

/// Spawns and joins a binary tree, and counts its nodes.
fn tree(depth: u32) -> rt_task::JoinHandle<u32> {
    spawn(async move {
        let Some(depth) = depth.checked_sub(1) else { return 1 };
        let (left, right) = (tree(depth), tree(depth));
        1 + left.await.unwrap() + right.await.unwrap()
    })
}

#[test]
fn endless_trees_of_tasks_starve_no_task_that_yields() {
    for runtime in all_runtimes() {
        for _ in 0..12 {
            runtime.spawn(async {
                loop {
                    assert_eq!(tree(4).await.unwrap(), 31);
                }
            });
        }
        let yields = in_task(&runtime, async {
            let mut yields = 0;
            while yields < 10 {
                yield_now().await;
                yields += 1;
            }
            yields
        });
        assert_eq!(yields, 10);
    }
}

#[test]
fn tasks_that_fork_and_join_in_a_loop_get_few_turns_for_each_of_another() {
    const PARENTS: usize = 200;
    for runtime in serial_runtimes() {
        let rounds = Counter::default();
        for rounds in std::iter::repeat_n(rounds.clone(), PARENTS) {
            runtime.spawn(async move {
                loop {
                    futures::future::join_all([(); 4].map(|()| spawn(async {}))).await;
                    rounds.bump();
                }
            });
        }
        in_task(&runtime, async move {
            for _ in 0..20 {
                let before = rounds.get();
                yield_now().await;
                assert!(rounds.get() - before <= 2 * PARENTS);
            }
        });
    }
}

#[test]
fn a_yield_in_block_on_lets_a_short_chain_of_tasks_finish_but_not_an_endless_one() {
    fn chain(links: u64, ran: Counter) {
        spawn(async move {
            ran.bump();
            if links > 1 {
                chain(links - 1, ran);
            }
        });
    }
    // By the real clock, how many links fit in a slice depends on the machine.
    for (runtime, most) in [(current_thread(), 10_000), (paused(), 200)] {
        runtime.block_on(async {
            let ran = Counter::default();
            chain(5, ran.clone());
            yield_now().await;
            assert_eq!(ran.get(), 5);
            chain(u64::MAX, ran.clone());
            yield_now().await;
            assert!((6..most).contains(&ran.get()), "{}", ran.get());
        });
    }
}
