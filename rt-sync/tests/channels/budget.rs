//! What each operation costs of a poll's budget, and what it does when there is none.

use std::pin::Pin;

use rt_sync::{broadcast, mpsc, oneshot, watch};
use rt_task::{budget, coop};

use crate::probe::{Probe, now};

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
        assert!(budget::renew(|| probe.poll()).is_pending() && probe.woken());
    }
    drop(probe);
    assert_eq!(done, 256);
}

fn without_budget<R>(run: impl FnOnce() -> R) -> R {
    budget::renew(|| {
        (0..128).for_each(|_| now(coop::consume_budget()));
        run()
    })
}

#[test]
fn each_mpsc_operation_costs_one_even_when_it_fails() {
    for capacity in [1, 1000] {
        let (tx, mut rx) = mpsc::channel(capacity);
        costs_one(async || (tx.send(1).await, rx.try_recv()));
        costs_one(async || tx.reserve().await.is_ok());
        costs_one(async || tx.reserve_many(1).await.is_ok());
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
fn a_sender_with_no_budget_keeps_its_place() {
    for full in [false, true] {
        let (tx, mut rx) = mpsc::channel(1);
        if full {
            tx.try_send('0').unwrap();
        }
        let mut a = Probe::new(tx.send('a'));
        assert!(without_budget(|| a.poll()).is_pending());
        let b = Probe::waiting(tx.send('b'));
        assert_eq!(rx.try_recv().is_ok(), full);
        a.finish().unwrap();
        assert_eq!(rx.try_recv(), Ok('a'));
        b.finish().unwrap();
    }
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
