//! Real races, between blocking threads and `futures::executor`.

use std::sync::Barrier;
use std::thread;

use futures::executor::block_on;
use rt_sync::broadcast::error::RecvError;
use rt_sync::{broadcast, mpsc, watch};

use crate::probe::Probe;

const SENDERS: usize = 4;
const EACH: usize = 1500;

/// Checks that every sender's messages come once each, in order.
fn assert_all_in_order(messages: impl IntoIterator<Item = (usize, usize)>) {
    let mut next = [0; SENDERS];
    for (sender, n) in messages {
        assert_eq!(std::mem::replace(&mut next[sender], n + 1), n);
    }
    assert_eq!(next, [EACH; SENDERS]);
}

#[test]
fn a_bounded_channel_delivers_everything_despite_cancellations() {
    for capacity in [2, 7, 1000] {
        let (tx, mut rx) = mpsc::channel(capacity);
        for sender in 0..SENDERS {
            let tx = tx.clone();
            thread::spawn(move || {
                for n in 0..EACH {
                    match (sender + n) % 4 {
                        0 => tx.blocking_send((sender, n)).unwrap(),
                        1 => {
                            block_on(tx.reserve_many(2)).unwrap().next().unwrap().send((sender, n))
                        }
                        _ => {
                            drop(Probe::new(tx.reserve()).poll());
                            block_on(tx.send((sender, n))).unwrap();
                        }
                    }
                }
            });
        }
        drop(tx);
        let mut got = Vec::new();
        while rx.blocking_recv_many(&mut got, 3) > 0 {
            got.extend(block_on(rx.recv()));
            got.extend(rx.try_recv());
        }
        assert_all_in_order(got);
    }
}

#[test]
fn an_unbounded_channel_delivers_everything() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    for (sender, tx) in std::iter::repeat_n(tx, SENDERS).enumerate() {
        thread::spawn(move || (0..EACH).for_each(|n| tx.send((sender, n)).unwrap()));
    }
    assert_all_in_order(std::iter::from_fn(|| rx.blocking_recv()));
}

#[test]
fn exactly_the_sends_that_beat_a_close_are_received() {
    for _ in 0..100 {
        let (tx, mut rx) = mpsc::channel(4);
        let sender =
            thread::spawn(move || (0..).take_while(|_| tx.blocking_send(()).is_ok()).count());
        rx.blocking_recv();
        rx.close();
        assert_eq!(1 + std::iter::from_fn(|| rx.blocking_recv()).count(), sender.join().unwrap());
    }
}

#[test]
fn each_broadcast_is_received_or_counted_as_missed() {
    for capacity in [1, 64, SENDERS * EACH] {
        let tx = broadcast::Sender::new(capacity);
        thread::scope(|scope| {
            for mut rx in [(); 3].map(|()| tx.subscribe()) {
                scope.spawn(move || {
                    let (mut total, mut next) = (0, [0; SENDERS]);
                    loop {
                        total += match rx.blocking_recv() {
                            Ok((sender, n)) => {
                                assert!(std::mem::replace::<usize>(&mut next[sender], n + 1) <= n);
                                drop(rx.resubscribe());
                                1
                            }
                            Err(RecvError::Lagged(missed)) if capacity <= 64 => missed as usize,
                            Err(_) => break assert_eq!(total, SENDERS * EACH),
                        };
                    }
                });
            }
            for (sender, tx) in std::iter::repeat_n(tx, SENDERS).enumerate() {
                scope.spawn(move || (0..EACH).for_each(|n| assert!(tx.send((sender, n)).is_ok())));
            }
        });
    }
}

#[test]
fn a_watcher_sees_values_in_order_and_never_misses_the_last() {
    let (tx, mut rx) = watch::channel(0);
    for tx in std::iter::repeat_n(tx, SENDERS) {
        thread::spawn(move || (0..EACH).for_each(|_| tx.send_modify(|value| *value += 1)));
    }
    let mut last = 0;
    while block_on(rx.changed()).is_ok() {
        let value = *rx.borrow_and_update();
        assert!(std::mem::replace(&mut last, value) < value);
    }
    assert_eq!(last, SENDERS * EACH);
}

#[test]
fn another_thread_can_break_in_on_a_channel_in_full_use() {
    for _ in 0..15 {
        let (tx, mut rx) = mpsc::channel(8);
        let (other, start) = (tx.clone(), &Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(move || {
                start.wait();
                (0..20).for_each(|n| other.blocking_send(Some(n)).unwrap());
            });
            let (mut rounds, mut own, mut others) = (0, 0, 0);
            while others < 20 {
                rounds += 1;
                if rounds == 2000 {
                    start.wait();
                }
                own += (0..3).filter(|_| tx.try_send(None).is_ok()).count();
                while let Ok(message) = rx.try_recv() {
                    match message {
                        Some(n) => assert_eq!(std::mem::replace(&mut others, n + 1), n),
                        None => own -= 1,
                    }
                }
            }
            assert_eq!((own, tx.capacity()), (0, 8));
        });
    }
}
