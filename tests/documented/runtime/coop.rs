//! `task::coop`.

use std::future::{pending, poll_fn, ready};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::task::coop::{
    consume_budget, cooperative, has_budget_remaining, poll_proceed, unconstrained,
};
use tokio::task::{block_in_place, spawn_blocking};

use crate::probes::*;

/// Spends what is left, up to 1000 units, and says how much that was.
fn spend_all() -> usize {
    (0..1000).take_while(|_| poll_once(pin!(consume_budget())).is_ready()).count()
}

fn in_a_new_task<T: Send + 'static>(run: fn() -> T) -> [T; 2] {
    runtimes().map(|runtime| runtime.block_on(runtime.spawn(async move { run() })).unwrap())
}

#[test]
fn a_task_and_block_on_have_a_budget_and_nothing_else_has() {
    assert_eq!(in_a_new_task(|| (spend_all(), has_budget_remaining())), [(128, false); 2]);
    assert_eq!((spend_all(), has_budget_remaining()), (1000, true));
    for runtime in runtimes() {
        assert_eq!(runtime.block_on(async { spend_all() }), 128);
        assert_eq!(runtime.handle().block_on(async { spend_all() }), 128);
        assert_eq!(runtime.block_on(async { spawn_blocking(spend_all).await }).unwrap(), 1000);
    }
    let runtime = workers(1);
    assert_eq!(runtime.block_on(runtime.spawn(async { block_in_place(spend_all) })).unwrap(), 1000);
}

#[test]
fn poll_proceed_restores_the_budget_as_it_was_unless_progress_was_made() {
    fn left_after(progress: bool) -> usize {
        let Poll::Ready(unit) = poll_proceed(&mut Context::from_waker(Waker::noop())) else {
            panic!()
        };
        assert!(poll_once(pin!(consume_budget())).is_ready());
        progress.then(|| unit.made_progress());
        drop(unit);
        spend_all()
    }
    assert_eq!(in_a_new_task(|| left_after(false)), [128; 2]);
    assert_eq!(in_a_new_task(|| left_after(true)), [126; 2]);
}

#[test]
fn with_no_budget_poll_proceed_yields_and_the_task_is_polled_again() {
    on_both(async || {
        let mut refusals = 0;
        spend_all();
        poll_fn(|cx| {
            let poll = poll_proceed(cx).map(|unit| unit.made_progress());
            refusals += u8::from(poll.is_pending());
            poll
        })
        .await;
        assert_eq!(refusals, 1);
    });
}

#[test]
fn a_cooperative_future_pays_when_it_completes_and_is_not_polled_with_no_budget() {
    let run = || {
        assert!(poll_once(pin!(cooperative(pending::<()>()))).is_pending());
        assert_eq!(poll_once(pin!(cooperative(ready(1)))), Poll::Ready(1));
        let left = spend_all();
        assert!(poll_once(pin!(cooperative(async { panic!("polled") }))).is_pending());
        left
    };
    assert_eq!(in_a_new_task(run), [127; 2]);
}

#[test]
fn an_unconstrained_future_neither_needs_nor_spends_the_budget() {
    let run = || {
        let free = || poll_once(pin!(unconstrained(async { spend_all() })));
        (free(), spend_all(), free(), has_budget_remaining())
    };
    assert_eq!(in_a_new_task(run), [(Poll::Ready(1000), 128, Poll::Ready(1000), false); 2]);
}

#[tokio::test]
async fn a_loop_that_takes_part_lets_other_tasks_run() {
    let task = tokio::spawn(ready(()));
    for _ in 0..100_000 {
        consume_budget().await;
    }
    assert!(task.is_finished());
}
