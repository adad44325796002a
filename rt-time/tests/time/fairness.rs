//! Timers beside tasks that are greedy or stuck.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use rt_core::{block_in_place, spawn, yield_now};
use rt_task::coop::{consume_budget, has_budget_remaining};
use rt_time::{Duration, Instant, interval_at, sleep, timeout};

use crate::{HOUR, PATIENCE, current_thread, everywhere, flavours, ms, paused, workers};

/// How many times `operation` completes in one poll.
async fn per_poll<F: Future>(mut operation: impl FnMut() -> F) -> usize {
    yield_now().await;
    poll_fn(|cx| {
        Poll::Ready((0..1000).take_while(|_| pin!(operation()).poll(cx).is_ready()).count())
    })
    .await
}

#[test]
fn each_timer_that_completes_costs_one() {
    // By the real clock, a poll that outlasts a slice would be cut short.
    paused(async {
        assert_eq!(per_poll(|| sleep(Duration::ZERO)).await, 128);
        assert_eq!(per_poll(|| timeout(Duration::ZERO, pending::<()>())).await, 128);
        let tick = || async { interval_at(Instant::now(), HOUR).tick().await };
        assert_eq!(per_poll(tick).await, 128);
    });
}

#[test]
fn a_timeout_fires_though_its_future_spends_the_whole_budget() {
    for runtime in flavours() {
        let greedy = || async {
            let spend = async {
                loop {
                    consume_budget().await;
                }
            };
            timeout(ms(3), spend).await.unwrap_err();
        };
        runtime.block_on(greedy());
        runtime.block_on(runtime.spawn(greedy())).unwrap();
    }
}

#[test]
fn a_future_that_only_lacked_budget_does_not_time_out() {
    current_thread().block_on(async {
        while has_budget_remaining() {
            consume_budget().await;
        }
        timeout(Duration::ZERO, consume_budget()).await.unwrap();
    });
}

#[test]
fn tasks_that_only_yield_do_not_keep_timers_waiting() {
    everywhere(|| async {
        let spin = || async {
            loop {
                yield_now().await;
            }
        };
        let spinners = [(); 4].map(|()| spawn(spin()));
        sleep(ms(3)).await;
        spinners.iter().for_each(|spinner| spinner.abort());
    });
}

#[test]
fn a_task_that_blocks_after_its_sleep_holds_up_no_other_sleep() {
    let runtime = workers(4);
    let (signal, signalled) = mpsc::channel();
    let blocker = runtime.spawn(async move {
        sleep(ms(10)).await;
        signalled.recv_timeout(PATIENCE)
    });
    runtime.spawn(async move { (sleep(ms(50)).await, signal.send(())) });
    runtime.block_on(blocker).unwrap().unwrap();
}

/// Registers a timer on this worker's own wheel, and returns a call that blocks until it has fired.
fn own_timer() -> impl FnOnce() {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let (signal, signalled) = mpsc::channel();
    let (mut timer, waker) = (Box::pin(sleep(ms(10))), Waker::from(Arc::new(Signal(signal))));
    let waiting = timer.as_mut().poll(&mut Context::from_waker(&waker)).is_pending();
    move || assert!(!waiting || signalled.recv_timeout(PATIENCE).is_ok() && timer.is_elapsed())
}

#[test]
fn a_stuck_workers_timers_are_fired_by_an_idle_or_a_busy_sibling() {
    for busy in [false, true] {
        let runtime = workers(2);
        if busy {
            runtime.spawn(async {
                loop {
                    yield_now().await;
                }
            });
        }
        for _ in 0..3 {
            runtime.block_on(runtime.spawn(async { own_timer()() })).unwrap();
        }
    }
}

#[test]
fn a_stuck_workers_timers_are_fired_by_a_sibling_that_answers_a_stream_of_spawns() {
    let runtime = workers(2);
    let stuck = runtime.spawn(async { own_timer()() });
    while !stuck.is_finished() {
        let task = runtime.spawn(async {});
        // Without a sleep, so that the sibling is given no time to sleep either.
        while !task.is_finished() {
            std::hint::spin_loop();
        }
    }
    runtime.block_on(stuck).unwrap();
}

#[test]
fn a_stuck_workers_timers_are_fired_by_a_sibling_whose_polls_are_long() {
    let runtime = workers(2);
    runtime.spawn(async {
        loop {
            std::thread::sleep(Duration::from_micros(1200));
            yield_now().await;
        }
    });
    for _ in 0..3 {
        runtime.block_on(runtime.spawn(async { own_timer()() })).unwrap();
    }
}

#[test]
fn timers_go_with_the_worker_that_block_in_place_hands_on() {
    let runtime = workers(1);
    runtime.block_on(runtime.spawn(async { block_in_place(own_timer()) })).unwrap();
}
