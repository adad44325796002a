use rt_task::loom::{Plain, model, thread};
use rt_task::park::block_on;

use crate::watch::{Sender, channel};

#[test]
fn a_receiver_learns_of_a_change_and_sees_what_came_before() {
    model(|| {
        let ((tx, mut rx), before) = (channel(0), Plain::new());
        let after = before.clone();
        let sender = thread::spawn(move || {
            before.bump();
            tx.send_replace(1);
            tx
        });
        block_on(rx.changed()).unwrap();
        after.bump();
        sender.join().unwrap();
    });
}

#[test]
fn no_value_is_seen_twice_and_the_last_is_seen_before_the_end() {
    model(|| {
        let (tx, mut rx) = channel(0);
        thread::spawn(move || (1..=2).for_each(|value| tx.send(value).unwrap()));
        let mut last = 0;
        while block_on(rx.changed()).is_ok() {
            let value = *rx.borrow_and_update();
            assert!(std::mem::replace(&mut last, value) < value);
        }
        assert_eq!(last, 2);
    });
}

#[test]
fn wait_for_is_shown_the_last_value() {
    model(|| {
        let (tx, mut rx) = channel(0);
        thread::spawn(move || (1..=2).for_each(|value| tx.send(value).unwrap()));
        assert!(block_on(rx.wait_for(|&value| value == 2)).is_ok());
    });
}

#[test]
fn a_sender_that_finds_the_receivers_gone_sees_all_that_they_did() {
    model(|| {
        let ((tx, rx), before) = (channel(()), Plain::new());
        let after = before.clone();
        let other = rx.clone();
        thread::spawn(move || {
            before.bump();
            drop(rx);
        });
        drop(other);
        block_on(tx.closed());
        after.bump();
    });
}

#[test]
fn two_senders_make_two_versions() {
    model(|| {
        let (tx, mut rx) = channel(0);
        for tx in [tx.clone(), tx] {
            thread::spawn(move || tx.send_modify(|value| *value += 1));
        }
        assert!(block_on(rx.wait_for(|&value| value == 2)).is_ok());
    });
}

#[test]
fn a_receiver_that_subscribes_during_a_send_has_the_value_or_learns_of_it() {
    model(|| {
        let tx = Sender::new(0);
        let sender = tx.clone();
        let thread = thread::spawn(move || sender.send_replace(1));
        let rx = tx.subscribe();
        let seen = *rx.borrow();
        thread.join().unwrap();
        assert!(seen == 1 || rx.has_changed().unwrap());
    });
}
