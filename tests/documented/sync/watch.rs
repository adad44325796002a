use std::sync::Arc;

use tokio::sync::watch::error::SendError;
use tokio::sync::watch::{Receiver, Sender, channel};

use crate::probe::{OnDrop, now, panics, waiting};

/// The value, and whether it is unseen.
fn look(rx: &Receiver<u32>) -> (u32, bool) {
    let value = rx.borrow();
    assert!(rx.has_changed().ok().is_none_or(|changed| changed == value.has_changed()));
    (*value, value.has_changed())
}

#[test]
fn each_receiver_tracks_what_it_has_seen() {
    let (tx, mut rx) = channel(0);
    assert_eq!(look(&rx), (0, false));
    (0..2).for_each(|_| tx.send(0).unwrap());
    let (mut clone, late) = (rx.clone(), tx.subscribe());
    assert_eq!([&rx, &rx, &clone, &late].map(look), [(0, true), (0, true), (0, true), (0, false)]);
    assert!(!tx.borrow().has_changed() && rx.borrow_and_update().has_changed());
    assert_eq!([&rx, &clone].map(look), [(0, false), (0, true)]);
    clone.mark_unchanged();
    (0..2).for_each(|_| rx.mark_changed());
    assert_eq!([&rx, &clone].map(look), [(0, true), (0, false)]);
    now(rx.changed()).unwrap();
    waiting(rx.changed());
}

#[test]
fn every_way_to_send_wakes_all_and_a_dropped_wait_marks_nothing() {
    let sends: [fn(&Sender<u32>); 4] = [
        |tx| tx.send(1).unwrap(),
        |tx| assert_eq!(tx.send_replace(1), 0),
        |tx| tx.send_modify(|value| *value += 1),
        |tx| assert!(tx.send_if_modified(|value| std::mem::replace(value, 1) == 0)),
    ];
    for send in sends {
        let (tx, rx) = channel(0);
        let mut receivers = [(); 3].map(|()| rx.clone());
        let [a, b, dropped] = receivers.each_mut().map(|rx| waiting(rx.changed()));
        send(&tx.clone());
        drop(dropped);
        assert!(a.finish().is_ok() && b.finish().is_ok());
        assert_eq!(receivers.each_ref().map(look), [(1, false), (1, false), (1, true)]);
    }
}

#[test]
fn a_change_that_is_denied_or_panics_is_visible_but_silent() {
    let (tx, mut rx) = channel(0);
    let mut changed = waiting(rx.changed());
    assert!(!tx.send_if_modified(|value| std::mem::replace(value, 1) == 9));
    let fail = |value: &mut u32| -> bool { panic!("{}", std::mem::replace(value, *value + 1)) };
    panics(|| tx.send_if_modified(fail));
    panics(|| tx.send_modify(|value| assert!(fail(value))));
    assert!(!changed.flag.is_set() && *tx.borrow() == 3);
    changed.still_waits();
    tx.send(4).unwrap();
    changed.finish().unwrap();
}

#[test]
fn an_unseen_value_outlasts_the_senders_except_for_has_changed() {
    let (tx, mut behind) = channel(0);
    tx.send(1).unwrap();
    let (other, mut current) = (tx.clone(), tx.subscribe());
    assert_eq!((tx.sender_count(), tx.receiver_count()), (2, 2));
    assert!(tx.same_channel(&other) && !tx.same_channel(&Sender::default()));
    assert!(behind.same_channel(&current) && !behind.same_channel(&channel(0).1));
    let mut changed = waiting(current.changed());
    drop(tx);
    changed.still_waits();
    assert!(!behind.is_closed());
    drop(other);
    assert!(changed.finish().is_err() && behind.is_closed() && behind.has_changed().is_err());
    assert_eq!(look(&behind), (1, true));
    for _ in 0..2 {
        assert!(now(behind.changed()).is_ok() && now(behind.changed()).is_err());
        behind.mark_changed();
    }
}

#[test]
fn with_no_receiver_only_send_refuses_a_value() {
    let tx = Sender::new(0);
    now(tx.closed());
    assert_eq!((tx.is_closed(), tx.send(9)), (true, Err(SendError(9))));
    assert_eq!(tx.send_replace(1), 0);
    tx.send_modify(|value| *value += 1);
    let rx = tx.subscribe();
    assert!(!tx.is_closed() && look(&rx) == (2, false));
    let (mut closed, other) = (waiting(tx.closed()), rx.clone());
    drop(rx);
    closed.still_waits();
    drop(other);
    closed.finish();
}

#[test]
fn wait_for_tries_the_current_value_and_then_each_latest() {
    let ((tx, mut rx), mut shown) = (channel(0), Vec::new());
    assert!(!now(rx.wait_for(|value| *value == 0)).unwrap().has_changed());
    let mut wait = waiting(rx.wait_for(|value| (shown.push(*value), *value > 2).1));
    (1..=2).for_each(|n| tx.send(n).unwrap());
    wait.still_waits();
    tx.send(3).unwrap();
    assert_eq!(*wait.finish().unwrap(), 3);
    assert_eq!((shown, look(&rx)), (vec![0, 2, 3], (3, false)));
    panics(|| now(rx.wait_for(|_| panic!("in the closure"))).is_ok());
    let wait = waiting(rx.wait_for(|value| *value == 4));
    tx.send(4).unwrap();
    drop(wait);
    assert!(now(rx.wait_for(|value| *value == 4)).unwrap().has_changed());
}

#[test]
fn wait_for_fails_only_after_it_has_refused_the_last_value() {
    for wanted in [1, 2] {
        let ((tx, mut rx), mut shown) = (channel(0), Vec::new());
        let wait = waiting(rx.wait_for(|value| (shown.push(*value), *value == wanted).1));
        tx.send(1).unwrap();
        drop(tx);
        assert_eq!(wait.finish().is_ok(), wanted == 1);
        assert_eq!(shown, [0, 1]);
        assert_eq!(now(rx.wait_for(|value| *value == wanted)).is_ok(), wanted == 1);
    }
}

#[test]
fn an_old_value_goes_at_once_and_the_last_with_the_last_end() {
    for sender_first in [false, true] {
        let value = Arc::new(());
        let (tx, rx) = channel(value.clone());
        tx.send(value.clone()).unwrap();
        let last = if sender_first { (drop(tx), Ok(rx)).1 } else { (drop(rx), Err(tx)).1 };
        assert_eq!(Arc::strong_count(&value), 2);
        drop(last);
        assert_eq!(Arc::strong_count(&value), 1);
    }
}

#[test]
fn a_replaced_values_destructor_may_borrow_the_new_one() {
    let (tx, rx) = channel(None::<OnDrop<Box<dyn FnMut()>>>);
    tx.send_replace(Some(OnDrop(Box::new(move || assert!(rx.borrow().is_none())))));
    assert!(tx.send(None).is_ok() && tx.is_closed());
}
