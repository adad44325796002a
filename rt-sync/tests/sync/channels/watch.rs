use std::panic::catch_unwind;
use std::task::Poll;

use fastrand::Rng;
use rt_sync::watch::{Sender, channel, error::SendError};

use crate::probe::{Probe, now};

#[test]
fn a_watch_matches_a_value_and_a_flag_for_each_receiver() {
    for seed in 0..100 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let (tx, mut value, mut receivers) = (Sender::default(), 0, Vec::new());
        for new in 1..200_u32 {
            let chosen = rng.usize(..receivers.len().max(1));
            let mut told = false;
            match (rng.u32(..11), receivers.get_mut(chosen)) {
                (0, _) => receivers.push((tx.subscribe(), false)),
                (1, rx) => {
                    told = rx.is_some();
                    assert_eq!(tx.send(new), if told { Ok(()) } else { Err(SendError(new)) });
                    value = if told { new } else { value };
                }
                (2, _) => {
                    assert_eq!(tx.send_replace(new), value);
                    (value, told) = (new, true);
                }
                (3, _) => {
                    (value, told) = (value + 1, rng.bool());
                    let modify = |value: &mut u32| {
                        *value += 1;
                        told
                    };
                    assert_eq!(tx.send_if_modified(modify), told);
                }
                (4, Some(pair)) => {
                    let pair = pair.clone();
                    receivers.push(pair);
                }
                (5 | 6, Some(_)) => drop(receivers.swap_remove(chosen)),
                (7, Some((rx, unseen))) => {
                    assert_eq!(rx.borrow_and_update().has_changed(), std::mem::take(unseen));
                }
                (8, Some((rx, unseen))) => {
                    assert_eq!(Probe::new(rx.changed()).poll().is_ready(), std::mem::take(unseen));
                }
                (9, Some((rx, unseen))) => {
                    *unseen = rng.bool();
                    if *unseen { rx.mark_changed() } else { rx.mark_unchanged() }
                }
                (10, Some((rx, unseen))) => {
                    let poll = Probe::new(rx.wait_for(|value| value % 2 == 0)).poll();
                    let expected =
                        if value % 2 == 0 { Poll::Ready(*unseen) } else { Poll::Pending };
                    assert_eq!(poll.map(|value| value.unwrap().has_changed()), expected);
                    *unseen = false;
                }
                _ => {}
            }
            assert_eq!((*tx.borrow(), tx.receiver_count()), (value, receivers.len()));
            assert!(!tx.borrow().has_changed());
            for (rx, unseen) in &mut receivers {
                *unseen |= told;
                assert_eq!((*rx.borrow(), rx.has_changed().unwrap()), (value, *unseen));
            }
        }
    }
}

#[test]
fn a_dropped_wait_marks_nothing_and_loses_no_other_wake() {
    let (tx, mut a) = channel(0);
    let (mut b, mut c, mut d) = (a.clone(), a.clone(), a.clone());
    let [early, late, kept] = [&mut a, &mut b, &mut c].map(|rx| Probe::waiting(rx.changed()));
    let choosy = Probe::waiting(d.wait_for(|&value| value == 1));
    drop(early);
    tx.send(1).unwrap();
    drop((late, choosy));
    kept.finish().unwrap();
    assert_eq!([a, b, c, d].map(|rx| rx.has_changed().unwrap()), [true, true, false, true]);
}

#[test]
fn the_last_value_is_seen_before_the_end() {
    let (tx, mut rx) = channel(0);
    let (mut idle, other) = (rx.clone(), tx.clone());
    assert!(other.same_channel(&tx) && idle.same_channel(&rx) && tx.sender_count() == 2);
    other.send_modify(|value| *value = 1);
    idle.mark_unchanged();
    let waiting = Probe::waiting(idle.changed());
    drop((tx, other));
    assert!(waiting.finish().is_err() && rx.is_closed() && rx.has_changed().is_err());
    assert!(now(rx.changed()).is_ok() && now(rx.changed()).is_err());
    assert_eq!(*now(rx.wait_for(|&value| value == 1)).unwrap(), 1);
}

#[test]
fn wait_for_shows_each_value_once_and_the_last_before_it_fails() {
    let (tx, mut rx) = channel(0);
    let mut shown = Vec::new();
    let mut waiting = Probe::waiting(rx.wait_for(|&value| {
        shown.push(value);
        false
    }));
    (1..=2).for_each(|value| tx.send(value).unwrap());
    assert!(waiting.poll().is_pending() && waiting.poll().is_pending());
    tx.send(3).unwrap();
    assert!(waiting.poll().is_pending());
    drop(tx);
    assert!(waiting.finish().is_err());
    assert_eq!(shown, [0, 2, 3]);
}

#[test]
fn a_panic_in_a_closure_tells_nobody_and_poisons_nothing() {
    let (tx, rx) = channel(0);
    let modify = |value: &mut i32| {
        *value = 1;
        panic!()
    };
    assert!(catch_unwind(|| tx.send_modify(modify)).is_err());
    assert!(catch_unwind(|| now(rx.clone().wait_for(|_| panic!())).is_ok()).is_err());
    assert_eq!((*rx.borrow(), rx.has_changed().unwrap()), (1, false));
    tx.send(2).unwrap();
}

#[test]
fn closed_waits_for_the_last_receiver() {
    let (tx, rx) = channel(());
    let (closed, dropped) = (Probe::waiting(tx.closed()), Probe::waiting(tx.closed()));
    drop((rx.clone(), dropped));
    assert!(!closed.is_woken() && !tx.is_closed());
    drop(rx);
    closed.finish();
}
