//! `Notify` and `Barrier`.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::{Barrier, Notify};

use crate::probe::{now, waiting};

#[test]
fn one_notification_is_kept_however_many_came() {
    static NOTIFY: Notify = Notify::const_new();
    for notify in [Notify::notify_one, Notify::notify_last] {
        let unpolled = NOTIFY.notified();
        (0..3).for_each(|_| notify(&NOTIFY));
        now(NOTIFY.notified());
        waiting(unpolled);
    }
}

#[test]
fn a_notification_goes_to_the_oldest_or_the_newest_and_passes_on_from_a_dropped_waiter() {
    for newest in [false, true] {
        let notify = Notify::new();
        let mut line = [(); 3].map(|()| waiting(notify.notified()));
        if newest {
            line.reverse();
        }
        let [first, mut second, mut third] = line;
        if newest {
            notify.notify_last()
        } else {
            notify.notify_one()
        }
        assert!(first.flag.is_set());
        second.still_waits();
        drop(first);
        second.finish();
        third.still_waits();
        notify.notify_one();
        drop(third);
        now(notify.notified());
    }
}

#[test]
fn notify_waiters_reaches_every_future_that_exists_and_keeps_nothing() {
    let notify = Arc::new(Notify::new());
    let (polled, dropped) = (waiting(notify.notified()), waiting(notify.notified()));
    let (unpolled, owned) = (notify.notified(), notify.clone().notified_owned());
    notify.notify_waiters();
    let mut later = waiting(notify.notified());
    drop(dropped);
    polled.finish();
    now(unpolled);
    now(owned);
    later.still_waits();
}

#[test]
fn notify_waiters_leaves_a_kept_notification_for_a_later_future() {
    for kept_first in [false, true] {
        let notify = Notify::new();
        let earlier = notify.notified();
        let mut steps = [Notify::notify_waiters, Notify::notify_one];
        steps.rotate_left(kept_first.into());
        steps.iter().for_each(|step| step(&notify));
        now(earlier);
        now(notify.notified());
        waiting(notify.notified());
    }
}

#[test]
fn enabling_joins_the_line_and_a_complete_future_stays_complete() {
    macro_rules! check {
        ($notify:ident, $future:expr) => {
            let (mut a, mut b) = (pin!($future), pin!($future));
            assert!(!a.as_mut().enable() && !b.as_mut().enable() && !a.as_mut().enable());
            (0..3).for_each(|_| $notify.notify_one());
            let (mut kept, mut round) = (pin!($future), pin!($future));
            assert!(kept.as_mut().enable());
            waiting($future);
            $notify.notify_waiters();
            for future in [&mut a, &mut b, &mut kept, &mut round] {
                assert!(future.as_mut().enable());
                (0..2).for_each(|_| now(future.as_mut()));
            }
        };
    }
    let notify = Arc::new(Notify::default());
    check!(notify, notify.notified());
    check!(notify, notify.clone().notified_owned());
}

#[test]
fn a_barrier_lets_each_round_through_with_one_leader() {
    for size in [0, 1, 2, 40] {
        let barrier = Barrier::new(size);
        let arrive = || Vec::from_iter((1..size).map(|_| waiting(barrier.wait())));
        let first = arrive();
        let first_last = now(barrier.wait());
        // The next round begins before the first has been polled again.
        let second = arrive();
        let second_last = now(barrier.wait());
        for (round, last) in [(first, first_last), (second, second_last)] {
            let results = round.into_iter().map(|it| it.finish()).chain([last]);
            assert_eq!(results.filter(|it| it.is_leader()).count(), 1);
        }
    }
}

#[test]
fn a_barrier_counts_a_wait_from_its_first_poll_even_if_it_is_dropped() {
    let barrier = Barrier::new(2);
    drop(barrier.wait());
    waiting(barrier.wait());
    now(barrier.wait());
}
