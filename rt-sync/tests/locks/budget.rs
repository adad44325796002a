use rt_sync::{Barrier, CancellationToken, Mutex, Notify, RwLock, Semaphore, TaskTracker};
use rt_task::budget::renew;
use rt_task::coop::{consume_budget, has_budget_remaining};

use crate::probe::{Probe, now, panic_of};

/// Runs `run` as a task would that has just spent its budget.
pub fn without_budget<R>(run: impl FnOnce() -> R) -> R {
    renew(|| {
        while has_budget_remaining() {
            now(consume_budget());
        }
        run()
    })
}

/// Checks that a loop around `operation` completes it 128 times in each poll.
#[track_caller]
fn assert_costs_one<T>(operation: impl AsyncFn() -> T) {
    let done = std::cell::Cell::new(0);
    let mut task = Probe::new(async {
        while done.get() < 1000 {
            operation().await;
            done.update(|done| done + 1);
        }
    });
    for polls in 1..=2 {
        assert!(renew(|| task.poll()).is_pending() && task.is_woken());
        assert_eq!(done.get(), polls * 128);
    }
    // Outside a runtime there is no budget.
    task.finish();
}

#[test]
fn each_operation_that_completes_costs_one() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(2));
    assert_costs_one(async || mutex.lock().await);
    assert_costs_one(async || lock.read().await);
    assert_costs_one(async || lock.write().await);
    assert_costs_one(async || semaphore.acquire_many(2).await.unwrap());
    semaphore.close();
    assert_costs_one(async || semaphore.acquire().await.unwrap_err());
    let (notify, barrier, tracker) = (Notify::new(), Barrier::new(1), TaskTracker::new());
    assert_costs_one(async || {
        notify.notify_one();
        notify.notified().await;
    });
    assert_costs_one(async || barrier.wait().await);
    tracker.close();
    assert_costs_one(async || tracker.wait().await);
}

#[test]
fn a_task_without_budget_keeps_its_place_in_line() {
    for held_at_first in [false, true] {
        let mutex = Mutex::new(());
        let held = held_at_first.then(|| now(mutex.lock()));
        let a = without_budget(|| Probe::waiting(mutex.lock()));
        let mut b = renew(|| Probe::waiting(mutex.lock()));
        drop(held);
        b.assert_waits();
        drop(renew(|| a.finish()));
        drop(b.finish());
    }
}

#[test]
fn calls_that_do_not_await_have_no_budget() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
    without_budget(|| {
        assert!(mutex.try_lock().is_ok() && lock.try_read().is_ok());
        assert!(semaphore.try_acquire().is_ok() && semaphore.blocking_acquire().is_ok());
        drop((mutex.blocking_lock(), lock.blocking_write()));
    });
}

#[test]
fn a_future_that_spends_the_whole_budget_is_still_cancelled() {
    let (token, mutex) = (CancellationToken::new(), Mutex::new(()));
    let mut task = Probe::new(token.run_until_cancelled(async {
        loop {
            drop(mutex.lock().await);
        }
    }));
    assert!(renew(|| task.poll()).is_pending());
    token.cancel();
    assert!(renew(|| task.finish()).is_none());
}

#[test]
fn a_blocking_call_in_a_task_panics_and_names_the_fix() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
    let _in_task = rt_task::park::Driving::begin();
    let messages = [
        panic_of(|| mutex.blocking_lock()),
        panic_of(|| lock.blocking_read()),
        panic_of(|| lock.blocking_write()),
        panic_of(|| semaphore.blocking_acquire()),
    ];
    assert!(messages.iter().all(|message| message.contains("spawn_blocking")));
}
