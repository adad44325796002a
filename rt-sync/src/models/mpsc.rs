use std::task::Poll;

use rt_task::loom::{Plain, model, thread};
use rt_task::park::block_on;

use super::race::{Probe, Spare, check_succession, poll_once};
use crate::mpsc::error::TryRecvError;
use crate::mpsc::{Receiver, Sender, channel, unbounded_channel};

/// A full channel, whose messages are all in the batch, so that a receive needs no lock.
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
fn a_slot_freed_without_the_lock_reaches_a_sender_that_is_about_to_wait() {
    for freed in [1, 2] {
        model(move || {
            let ((tx, mut rx), before) = (full_and_collected(2), Plain::new());
            let after = before.clone();
            let sender = thread::spawn(move || {
                tx.blocking_send(1).unwrap();
                after.bump();
            });
            before.bump();
            rx.blocking_recv_many(&mut Vec::new(), freed);
            sender.join().unwrap();
        });
    }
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
        let ((tx, mut rx), before) = (channel::<()>(1), Plain::new());
        let after = before.clone();
        thread::spawn(move || {
            before.bump();
            rx.close();
        });
        block_on(tx.closed());
        after.bump();
    });
}

#[test]
fn a_receiver_that_finds_the_senders_gone_sees_all_that_they_did() {
    model(|| {
        let ((tx, mut rx), before) = (unbounded_channel(), Plain::new());
        let after = before.clone();
        let weak = tx.downgrade();
        thread::spawn(move || {
            before.bump();
            drop(tx);
        });
        let upgrader = thread::spawn(move || weak.upgrade().map(|tx| tx.send(1).unwrap()));
        if rx.is_closed() {
            after.bump();
        }
        let ended = rx.try_recv() == Err(TryRecvError::Disconnected);
        assert!(upgrader.join().unwrap().is_none() || !ended);
    });
}

#[test]
fn room_that_a_permit_and_a_receive_free_at_once_reaches_a_large_claim() {
    model(|| {
        let (tx, mut rx) = channel(3);
        (0..2).for_each(|n| tx.try_send(n).unwrap());
        rx.try_recv().unwrap();
        let permit = tx.clone().try_reserve_owned().unwrap();
        let threads =
            (thread::spawn(move || drop(permit)), thread::spawn(move || (rx.try_recv(), rx)));
        let mut request = Probe::new(tx.reserve_many(3));
        request.poll();
        let _rx = (threads.0.join().unwrap(), threads.1.join().unwrap());
        drop(request.finish().unwrap());
        assert_eq!(tx.capacity(), 3);
    });
}

#[test]
fn a_batch_frees_exactly_its_slots_for_senders_that_come_meanwhile() {
    model(|| {
        let (tx, mut rx) = full_and_collected(2);
        let sender = thread::spawn(move || {
            let eager = usize::from(tx.try_send(1).is_ok());
            tx.blocking_send(1).unwrap();
            (eager + 1, tx)
        });
        let mut batch = Vec::new();
        assert_eq!(rx.blocking_recv_many(&mut batch, 2), 2);
        let (sent, tx) = sender.join().unwrap();
        assert_eq!((rx.len(), tx.capacity()), (sent, 2 - sent));
    });
}

#[test]
fn a_close_races_with_a_sender_that_waits_is_served_or_gives_up() {
    for gives_up in [false, true] {
        model(move || {
            let (tx, mut rx) = channel(1);
            tx.try_send(0).unwrap();
            let receiver = thread::spawn(move || {
                rx.try_recv().unwrap();
                rx.close();
                rx.blocking_recv().is_some()
            });
            let sent = match gives_up {
                true => poll_once(tx.send(1)) == Poll::Ready(Ok(())),
                false => block_on(tx.send(1)).is_ok(),
            };
            assert_eq!((receiver.join().unwrap(), tx.capacity()), (sent, 1));
        });
    }
}

/// It gives up the reference that they share, and so may free the channel.
#[test]
fn the_last_sender_sees_all_that_the_others_did() {
    let new = || {
        let (tx, _) = unbounded_channel::<()>();
        [tx.clone(), tx].map(Spare::new)
    };
    check_succession(new, |it| drop(it[0].take()), |it| (drop(it[1].take()), true).1);
}
