use std::task::Poll;

use rt_task::loom::{model, thread};
use rt_task::park::block_on;

use super::{Witness, poll_once};
use crate::mpsc::error::TryRecvError;
use crate::mpsc::{Receiver, Sender, channel, unbounded_channel};

/// A full channel, whose messages are all in the inbox, so that a receive needs no latch.
fn full_and_collected(capacity: usize) -> (Sender<u8>, Receiver<u8>) {
    let (tx, mut rx) = channel(capacity + 1);
    (0..=capacity).for_each(|_| tx.try_send(0).unwrap());
    rx.try_recv().unwrap();
    std::mem::forget(tx.try_reserve().unwrap());
    (tx, rx)
}

#[test]
fn a_waiting_receiver_gets_each_message_and_then_the_end() {
    model(|| {
        let (tx, mut rx) = unbounded_channel();
        for (tx, message) in [(tx.clone(), 1), (tx, 2)] {
            thread::spawn(move || tx.send(message).unwrap());
        }
        assert_eq!(std::iter::from_fn(|| block_on(rx.recv())).sum::<u8>(), 3);
    });
}

#[test]
fn a_receiver_polled_again_with_its_waker_is_still_woken() {
    model(|| {
        let (tx, mut rx) = channel(1);
        let sender = thread::spawn(move || tx.try_send(1).map(|()| tx));
        let twice = std::future::poll_fn(|cx| match rx.poll_recv(cx) {
            Poll::Pending => rx.poll_recv(cx),
            ready => ready,
        });
        assert_eq!(block_on(twice), Some(1));
        sender.join().unwrap().unwrap();
    });
}

#[test]
fn both_ends_waiting_in_turn_never_stall() {
    model(|| {
        let (tx, mut rx) = channel(2);
        thread::spawn(move || (0..4).for_each(|n| block_on(tx.send(n)).unwrap()));
        assert!(std::iter::from_fn(|| block_on(rx.recv())).eq(0..4));
    });
}

#[test]
fn a_slot_freed_without_the_latch_reaches_a_sender_that_is_about_to_wait() {
    model(|| {
        let (tx, mut rx) = full_and_collected(2);
        let (before, after) = Witness::pair();
        let sender = thread::spawn(move || {
            tx.blocking_send(1).unwrap();
            after.touch();
        });
        before.touch();
        rx.try_recv().unwrap();
        sender.join().unwrap();
    });
}

#[test]
fn a_cancelled_sender_passes_its_slot_on() {
    model(|| {
        let (tx, mut rx) = full_and_collected(1);
        let cancelled = thread::spawn({
            let tx = tx.clone();
            move || drop(poll_once(tx.reserve()))
        });
        let patient = thread::spawn(move || tx.blocking_send(1).unwrap());
        rx.try_recv().unwrap();
        cancelled.join().unwrap();
        patient.join().unwrap();
        assert_eq!((rx.len(), rx.capacity()), (1, 0));
    });
}

#[test]
fn a_permit_that_races_with_close_is_refused_or_waited_for() {
    for used in [false, true] {
        model(move || {
            let (tx, mut rx) = channel(1);
            let sender = thread::spawn(move || {
                let sent = tx.try_reserve().ok().filter(|_| used).map(|permit| permit.send(1));
                (sent.map(|()| 1), tx)
            });
            rx.close();
            let received = rx.blocking_recv();
            assert_eq!(received, sender.join().unwrap().0);
        });
    }
}

#[test]
fn no_message_outlives_a_receiver_that_is_dropped_during_a_send() {
    model(|| {
        let ((tx, rx), message) = (channel(1), std::sync::Arc::new(()));
        let copy = message.clone();
        let sender = thread::spawn(move || {
            tx.try_reserve().into_iter().for_each(|permit| permit.send(copy.clone()));
            assert!(tx.blocking_send(copy).is_err());
            tx
        });
        drop(rx);
        let _tx = sender.join().unwrap();
        assert_eq!(std::sync::Arc::strong_count(&message), 1);
    });
}

#[test]
fn a_sender_learns_of_a_close_and_sees_what_came_before() {
    model(|| {
        let ((tx, mut rx), (before, after)) = (channel::<()>(1), Witness::pair());
        thread::spawn(move || {
            before.touch();
            rx.close();
        });
        block_on(tx.closed());
        after.touch();
    });
}

#[test]
fn a_receiver_that_finds_the_senders_gone_sees_all_that_they_did() {
    model(|| {
        let ((tx, mut rx), (before, after)) = (unbounded_channel(), Witness::pair());
        let weak = tx.downgrade();
        thread::spawn(move || {
            before.touch();
            drop(tx);
        });
        let upgrader = thread::spawn(move || weak.upgrade().map(|tx| tx.send(1).unwrap()));
        if rx.is_closed() {
            after.touch();
        }
        let ended = rx.try_recv() == Err(TryRecvError::Disconnected);
        assert!(upgrader.join().unwrap().is_none() || !ended);
    });
}
