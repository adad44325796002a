//! The budget, as a task meets it.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rt_task::coop::{self, consume_budget, has_budget_remaining};
use rt_task::{Ran, budget};

use crate::Executor;

/// Spends all that is left, up to 1,000, and tells how much that was.
fn spend_all() -> usize {
    let mut cx = Context::from_waker(Waker::noop());
    (0..1000).take_while(|_| pin!(consume_budget()).poll(&mut cx).is_ready()).count()
}

#[test]
fn a_poll_may_complete_128_operations_and_a_job_any_number() {
    let executor = Executor::default();
    executor.spawn(async {
        for _ in 0..128 + 2 {
            consume_budget().await;
        }
    });
    let ran = executor.pop().unwrap().run(&executor.roster);
    let Ran::Again { task, spent_budget: true } = ran else { panic!("{ran:?}") };
    executor.queue.lock().unwrap().push_back(task);
    // The next poll is rationed, but to no fewer than two.
    assert_eq!(executor.run(), 1);

    let (job, mut spent) = rt_task::job(spend_all);
    job.run();
    assert_eq!((spent.try_join().unwrap().unwrap(), spend_all()), (1000, 1000));
}

#[test]
fn a_unit_is_given_back_unless_progress_was_made() {
    let mut cx = Context::from_waker(Waker::noop());
    let left = budget::renew(|| {
        drop(coop::poll_proceed(&mut cx));
        _ = coop::poll_proceed(&mut cx).map(|unit| unit.made_progress());
        assert_eq!(budget::suspend(spend_all), 1000);
        spend_all()
    });
    assert_eq!(left, 127);
}

#[test]
fn a_unit_that_outlives_its_poll_leaves_no_budget_behind() {
    drop(budget::renew(|| coop::poll_proceed(&mut Context::from_waker(Waker::noop()))));
    assert_eq!(spend_all(), 1000);
}

#[test]
fn an_executor_that_blocks_inside_a_task_outlasts_a_spent_budget() {
    let executor = Executor::default();
    let handle = executor.spawn(poll_fn(|_| {
        assert!(spend_all() == 128 && !has_budget_remaining());
        futures::executor::block_on(consume_budget());
        Poll::Ready(())
    }));
    executor.run();
    futures::executor::block_on(handle).unwrap();
}
