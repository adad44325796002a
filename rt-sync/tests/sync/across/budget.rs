//! What each operation costs of a poll's budget, and what it does when there is none.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use rt_sync::*;
use rt_task::budget::{self, renew};

use super::waits::{Kind, for_each_case};
use crate::probe::{Probe, panic_of, without_budget};

/// Checks that an operation that never has to wait is stopped after 128 rounds, with a wake.
#[track_caller]
fn costs_one<R>(mut operation: impl AsyncFnMut() -> R) {
    let mut done = 0;
    let mut probe = Probe::new(async {
        while done < 1000 {
            operation().await;
            done += 1;
        }
    });
    for _ in 0..2 {
        assert!(renew(|| probe.poll()).is_pending() && probe.is_woken());
    }
    drop(probe);
    assert_eq!(done, 256);
}

#[test]
fn each_mpsc_operation_costs_one_even_when_it_fails() {
    for capacity in [1, 1000] {
        let (tx, mut rx) = mpsc::channel(capacity);
        costs_one(async || (tx.send(1).await, rx.try_recv()));
        costs_one(async || tx.reserve().await.is_ok());
        costs_one(async || tx.reserve_many(1).await.is_ok());
        costs_one(async || tx.reserve_many(capacity + 1).await.unwrap_err());
        costs_one(async || tx.clone().reserve_owned().await.is_ok());
        costs_one(async || (tx.try_send(1), rx.recv().await));
        costs_one(async || (tx.try_send(1), rx.recv_many(&mut Vec::new(), 9).await));
        rx.close();
        costs_one(async || tx.send(1).await);
        costs_one(async || tx.closed().await);
        costs_one(async || rx.recv().await);
    }
}

#[test]
fn each_operation_of_the_other_channels_costs_one() {
    costs_one(async || {
        let (_, rx) = oneshot::channel::<()>();
        rx.await
    });
    let (mut tx, _) = oneshot::channel::<()>();
    costs_one(async || tx.closed().await);

    let (tx, mut rx) = broadcast::channel(1);
    costs_one(async || (tx.send(1), rx.recv().await));
    drop(rx);
    costs_one(async || tx.closed().await);

    let (tx, mut rx) = watch::channel(0);
    costs_one(async || (tx.send(1), rx.changed().await));
    costs_one(async || rx.wait_for(|_| true).await.is_ok());
    drop(rx);
    costs_one(async || tx.closed().await);
}

#[test]
fn each_operation_of_the_locks_costs_one() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(2));
    costs_one(async || mutex.lock().await);
    costs_one(async || lock.read().await);
    costs_one(async || lock.write().await);
    costs_one(async || semaphore.acquire_many(2).await.unwrap());
    semaphore.close();
    costs_one(async || semaphore.acquire().await.unwrap_err());
    let (notify, barrier, tracker) = (Notify::new(), Barrier::new(1), TaskTracker::new());
    costs_one(async || {
        notify.notify_one();
        notify.notified().await;
    });
    costs_one(async || barrier.wait().await);
    tracker.close();
    costs_one(async || tracker.wait().await);
}

#[test]
fn an_operation_that_had_to_wait_costs_one_in_all() {
    for_each_case(|case| {
        let rig = (case.rig)(1);
        let left = || budget::poll_remaining(&Context::from_waker(Waker::noop()));
        renew(|| {
            let waiting = Probe::waiting((rig.wait)());
            budget::suspend(rig.release);
            waiting.finish();
            let cost = match case.name {
                name if name.starts_with("token") => 0,
                // One for each look at the value.
                "watch wait_for, drop" => 2,
                _ => 1,
            };
            assert_eq!(left(), Poll::Ready(128 - cost));
        });
    });
}

#[test]
fn a_wait_without_budget_keeps_its_place_in_line() {
    for_each_case(|case| {
        for free_at_first in [false, true] {
            // These never wait for budget.
            if free_at_first && (case.name.starts_with("token") || case.name.starts_with("cell")) {
                continue;
            }
            let (rig, waits) = case.with_waits(2);
            let (mut waits, mut release) = (waits.into_iter(), Some(rig.release));
            release.take_if(|_| free_at_first).into_iter().for_each(|release| release());
            let a = without_budget(|| Probe::waiting(waits.next().unwrap()));
            let mut b = waits.next().map(Probe::new);
            let overtook = b.as_mut().is_some_and(|b| renew(|| b.poll()).is_ready());
            release.into_iter().for_each(|release| release());
            assert_eq!(overtook, free_at_first && case.kind == Kind::All);
            if case.kind == Kind::Fifo {
                b.as_mut().unwrap().assert_waits();
            }
            renew(|| a.finish());
            b.filter(|_| !overtook).into_iter().for_each(Probe::finish);
        }
    });
}

#[test]
fn a_wait_dropped_for_lack_of_budget_loses_nothing() {
    fn abandon(future: impl Future) {
        assert!(without_budget(|| Probe::new(future).poll()).is_pending());
    }
    let (tx, mut rx) = mpsc::channel(1);
    abandon(tx.reserve());
    abandon(tx.send(0));
    tx.try_send(1).unwrap();
    abandon(rx.recv());
    abandon(rx.recv_many(&mut Vec::new(), 1));
    assert_eq!(without_budget(|| rx.try_recv()), Ok(1));

    let (tx, mut rx) = oneshot::channel();
    tx.send(1).unwrap();
    abandon(Pin::new(&mut rx));
    assert_eq!(rx.try_recv(), Ok(1));

    let (tx, mut rx) = broadcast::channel(1);
    tx.send(1).unwrap();
    abandon(rx.recv());
    assert_eq!(rx.try_recv(), Ok(1));

    let (tx, mut rx) = watch::channel(0);
    tx.send(1).unwrap();
    abandon(rx.changed());
    abandon(rx.wait_for(|_| true));
    assert!(rx.has_changed().unwrap());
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
