//! Under loom a block has two slots.

use std::sync::Arc;

use rt_task::loom::{model, thread};
use rt_task::park::block_on;

use crate::broadcast::error::RecvError;
use crate::broadcast::{Receiver, channel};

/// Receives the messages `0..count`, each in its place or counted as missed.
fn follow(mut rx: Receiver<u64>, count: u64) {
    let mut next = 0;
    loop {
        next += match rx.blocking_recv() {
            Ok(message) if message == next => 1,
            Err(RecvError::Lagged(missed @ 1..)) => missed,
            Err(RecvError::Closed) if next == count => return,
            other => panic!("{other:?} in place of message {next}"),
        };
    }
}

#[test]
fn a_receiver_that_races_with_eviction_accounts_for_every_message() {
    for capacity in [1, 2] {
        model(move || {
            let (tx, rx) = channel(capacity);
            thread::spawn(move || (0..3).for_each(|n| assert!(tx.send(n).is_ok())));
            follow(rx, 3);
        });
    }
}

#[test]
fn every_waiting_receiver_is_woken() {
    model(|| {
        let (tx, rx) = channel(1);
        let other = tx.subscribe();
        let receivers = [rx, other].map(|mut rx| thread::spawn(move || rx.blocking_recv()));
        tx.send(1).unwrap();
        assert_eq!(receivers.map(|it| it.join().unwrap()), [Ok(1), Ok(1)]);
    });
}

#[test]
fn a_receiver_that_leaves_during_sends_releases_its_messages() {
    for capacity in [1, 4] {
        model(move || {
            let ((tx, mut rx), message) = (channel(capacity), Arc::new(()));
            let leaving = tx.subscribe();
            tx.send(message.clone()).unwrap();
            rx.try_recv().unwrap();
            let left = thread::spawn(move || drop(leaving));
            for _ in 0..2 {
                tx.send(message.clone()).unwrap();
                rx.try_recv().unwrap();
            }
            left.join().unwrap();
            assert_eq!((Arc::strong_count(&message), tx.len()), (1, 0));
        });
    }
}

#[test]
fn a_sender_learns_that_the_last_receiver_left() {
    model(|| {
        let (tx, rx) = channel::<()>(1);
        thread::spawn(move || drop(rx));
        block_on(tx.closed());
    });
}
