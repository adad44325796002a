use rt_task::loom::{model, thread};
use rt_task::park::block_on;

use super::Witness;
use crate::watch::channel;

#[test]
fn a_receiver_learns_of_a_change_and_sees_what_came_before() {
    model(|| {
        let ((tx, mut rx), (before, after)) = (channel(0), Witness::pair());
        let sender = thread::spawn(move || {
            before.touch();
            tx.send_replace(1);
            tx
        });
        block_on(rx.changed()).unwrap();
        after.touch();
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
        let ((tx, rx), (before, after)) = (channel(()), Witness::pair());
        let other = rx.clone();
        thread::spawn(move || {
            before.touch();
            drop(rx);
        });
        drop(other);
        block_on(tx.closed());
        after.touch();
    });
}
