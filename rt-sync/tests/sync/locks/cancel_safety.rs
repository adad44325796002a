//! Every way to wait for a grant, dropped at every point at which it can be.

use std::any::Any;
use std::sync::Arc;

use rt_sync::{Mutex, Notify, OnceCell, RwLock, Semaphore};

use crate::probe::{OnDrop, Probe, now, without_budget};

/// `take` waits for something that only one can have, and gives it back when its output is dropped.
/// `hold` takes it in a way that keeps `take` waiting.
fn check<H: Any, T>(hold: impl AsyncFn() -> H, take: impl AsyncFn() -> T) {
    // Before the first poll.
    Probe::new(take()).cancel();

    // In line: at the front, in the middle, at the back, and alone.
    for (length, dropped) in [(3, 0), (3, 1), (3, 2), (1, 0)] {
        let held = now(hold());
        let mut line: Vec<_> = (0..length).map(|_| Probe::waiting(take())).collect();
        line.remove(dropped).cancel();
        line.iter_mut().for_each(Probe::assert_waits);
        drop(held);
        line.into_iter().for_each(|next| drop(next.finish()));
    }

    // Served but not yet polled, with and without a successor.
    for successors in [0, 1] {
        let held = now(hold());
        let served = Probe::waiting(take());
        let next: Vec<_> = (0..successors).map(|_| Probe::waiting(take())).collect();
        drop(held);
        assert!(served.is_woken());
        served.cancel();
        next.into_iter().for_each(|next| drop(next.finish()));
    }

    // Served at its first poll, but out of budget.
    let served = without_budget(|| Probe::waiting(take()));
    let next = Probe::waiting(hold());
    served.cancel();
    drop(next.finish());

    // Nothing was lost, and nothing gained.
    let _held = now(hold());
    Probe::waiting(take()).cancel();
}

#[test]
fn mutex() {
    let mutex = Arc::new(Mutex::new(()));
    let hold = async || mutex.clone().lock_owned().await;
    check(hold, async || mutex.lock().await);
    check(hold, hold);
}

#[test]
fn rwlock() {
    let lock = Arc::new(RwLock::new(()));
    let write = async || lock.clone().write_owned().await;
    let read = async || lock.clone().read_owned().await;
    check(write, async || lock.read().await);
    check(write, async || lock.write().await);
    check(read, async || lock.write().await);
    check(write, read);
    check(read, write);
}

#[test]
fn semaphore() {
    let single = Arc::new(Semaphore::new(1));
    let hold = async || single.clone().acquire_owned().await.unwrap();
    check(hold, async || single.acquire().await.unwrap());
    check(hold, hold);

    // A waiter holds two of its three permits while it waits.
    let triple = Arc::new(Semaphore::new(3));
    let hold = async || triple.clone().acquire_owned().await.unwrap();
    check(hold, async || triple.acquire_many(3).await.unwrap());
    check(hold, async || triple.clone().acquire_many_owned(3).await.unwrap());
    assert_eq!(triple.available_permits(), 3);
}

#[test]
fn notify() {
    let notify = Arc::new(Notify::new());
    notify.notify_one();
    let baton = || {
        let notify = notify.clone();
        OnDrop(move || notify.notify_one())
    };
    let owned = async || (notify.clone().notified_owned().await, baton());
    check(owned, async || (notify.notified().await, baton()));
    check(owned, owned);
}

#[test]
fn once_cell() {
    let cell = Arc::new(OnceCell::<()>::new());
    // Holds the turn to initialize, once it has come, by never finishing.
    let hold = async || {
        let (cell, (started, has_started)) = (cell.clone(), futures::channel::oneshot::channel());
        let init = Box::pin(async move {
            let start = async || started.send(()).map(|()| std::future::pending()).unwrap().await;
            cell.get_or_init(start).await;
        });
        match futures::future::select(init, has_started).await {
            futures::future::Either::Right((_, init)) => Some(init),
            futures::future::Either::Left(_) => unreachable!(),
        }
    };
    check(hold, async || cell.get_or_try_init(async || Err(())).await.unwrap_err());
    assert!(!cell.initialized());
}
