//! Under loom a block has two slots.

use std::sync::Arc;

use rt_task::loom::{model, thread};
use rt_task::park::block_on;

use super::race::{Probe, check_publication, in_both_orders};
use crate::broadcast::error::RecvError;
use crate::broadcast::{Receiver, Sender, channel};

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
            drop(rx);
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

#[test]
fn a_message_that_is_evicted_while_it_is_read_goes_with_its_reader_at_the_latest() {
    model(|| {
        let ((tx, mut rx), message) = (channel(1), Arc::new(()));
        let mut other = tx.subscribe();
        tx.send(Some(message.clone())).unwrap();
        let reader = thread::spawn(move || drop(rx.try_recv()));
        tx.send(None).unwrap();
        reader.join().unwrap();
        assert_eq!(Arc::strong_count(&message), 1);
        assert!(other.try_recv().is_err() && other.try_recv() == Ok(None));
    });
}

#[test]
fn two_receivers_that_read_or_leave_at_once_release_the_message() {
    for reads in [false, true] {
        model(move || {
            let ((tx, mut rx), message) = (channel(1), Arc::new(()));
            let mut other = tx.subscribe();
            tx.send(message.clone()).unwrap();
            let thread = thread::spawn(move || reads.then(|| drop(other.try_recv().unwrap())));
            if reads {
                let mut receive = Probe::new(rx.recv());
                receive.poll();
                thread.join().unwrap();
                receive.finish().unwrap();
            } else {
                drop(rx);
                thread.join().unwrap();
            }
            assert_eq!(Arc::strong_count(&message), 1);
        });
    }
}

#[test]
fn a_receiver_that_subscribes_during_a_send_is_counted_if_it_gets_the_message() {
    model(|| {
        let (tx, _rx) = channel(1);
        let sender = tx.clone();
        let counted = thread::spawn(move || sender.send(1).unwrap());
        let mut late = tx.subscribe();
        assert_eq!(counted.join().unwrap(), 1 + usize::from(late.try_recv().is_ok()));
    });
}

#[test]
fn two_senders_each_take_a_place() {
    let new = || {
        let tx = Sender::new(2);
        (std::sync::Mutex::new(tx.subscribe()), tx)
    };
    in_both_orders(new, [|it| drop(it.1.send(1)), |it| drop(it.1.send(2))], |(rx, _)| {
        let mut rx = rx.lock().unwrap();
        assert_eq!(rx.try_recv().unwrap() + rx.try_recv().unwrap(), 3);
    });
}

#[test]
fn a_receiver_that_counts_a_message_sees_what_came_before() {
    check_publication(|| channel(1), |it| drop(it.0.send(())), |it| !it.1.is_empty());
}
