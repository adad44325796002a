use std::sync::Arc;

use rt_task::loom::atomic::{AtomicBool, Ordering::Relaxed};
use rt_task::loom::model;

use super::race::{
    Probe, Spare, check_publication, check_release, fork, in_both_orders, poll_once, publish,
};
use crate::Notify;

#[test]
fn one_notification_reaches_a_waiter_at_every_stage() {
    check_release(Notify::new, Notify::notify_one, async |it| it.notified().await);
    check_release(Notify::new, Notify::notify_last, async |it| it.notified().await);
}

#[test]
fn a_round_reaches_every_future_that_was_made_before_it() {
    let plain = Notify::notify_waiters;
    let past_a_waiter = |it: &Notify| {
        let _waiting = Probe::waiting(it.notified());
        it.notify_waiters();
    };
    let before_a_waiter = |it: &Notify| {
        it.notify_waiters();
        Probe::waiting(it.notified());
    };
    for notify in [plain, past_a_waiter, before_a_waiter] {
        model(move || {
            let shared = Arc::new(Notify::new());
            let mut waiting = Probe::new(shared.notified());
            let (data, thread) = publish(&shared, notify);
            if waiting.poll() {
                assert_eq!(data.get(), 1);
            }
            thread.join().unwrap();
            waiting.finish();
        });
    }
}

#[test]
fn a_round_is_published_past_a_waiter_that_is_served_or_leaves() {
    let new = || {
        let notify = Arc::new(Notify::new());
        let [early, waiter] = [(); 2].map(|()| notify.clone().notified_owned());
        (notify, Spare::new(early), Spare::new(Probe::waiting(waiter)))
    };
    check_publication(new, |it| it.0.notify_waiters(), |it| poll_once(it.1.take()).is_ready());
    let new = || {
        let notify = Arc::new(Notify::new());
        (Spare::new(notify.clone().notified_owned()), notify)
    };
    let before_a_waiter = |it: &(_, Arc<Notify>)| {
        it.1.notify_waiters();
        Probe::waiting(it.1.notified());
    };
    check_publication(new, before_a_waiter, |it| poll_once(it.0.take()).is_ready());
}

#[test]
fn a_waiter_sees_the_cause_of_each_notification_that_was_kept_as_its_own() {
    model(|| {
        let shared = Arc::new((Notify::new(), AtomicBool::new(false)));
        shared.0.notify_one();
        let waiter = fork(&shared, |(notify, cause)| {
            assert!(poll_once(notify.notified()).is_ready());
            cause.load(Relaxed)
        });
        shared.1.store(true, Relaxed);
        shared.0.notify_one();
        assert!(waiter.join().unwrap() || poll_once(shared.0.notified()).is_ready());
    });
}

#[test]
fn a_future_that_is_too_late_for_a_round_sees_its_cause() {
    model(|| {
        let shared = Arc::new((Notify::new(), AtomicBool::new(false)));
        let thread = fork(&shared, |(notify, condition)| {
            condition.store(true, Relaxed);
            notify.notify_waiters();
        });
        let mut waiting = Probe::new(shared.0.notified());
        let met = shared.1.load(Relaxed);
        waiting.poll();
        thread.join().unwrap();
        if !met {
            waiting.finish();
        }
    });
}

#[test]
fn a_waiter_dropped_during_a_notification_passes_it_on() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let first = Probe::waiting(notify.notified());
        let thread = fork(&notify, Notify::notify_one);
        let mut second = Probe::new(notify.notified());
        second.poll();
        drop(first);
        thread.join().unwrap();
        second.finish();
        Probe::waiting(notify.notified());
    });
}

#[test]
fn two_notifications_at_once_are_neither_lost_nor_doubled() {
    let (one, last, all) = (Notify::notify_one, Notify::notify_last, Notify::notify_waiters);
    for pair in
        [[one, one], [one, last], [one, all], [all, one], [all, all]] as [[fn(&Notify); 2]; 5]
    {
        model(move || {
            let notify = Arc::new(Notify::new());
            let line = [(); 2].map(|()| Probe::waiting(notify.notified()));
            let thread = fork(&notify, pair[0]);
            pair[1](&notify);
            thread.join().unwrap();
            line.into_iter().for_each(Probe::finish);
            // One that came after a `notify_waiters` is kept.
            Probe::new(notify.notified()).poll();
            Probe::waiting(notify.notified());
        });
    }
}

#[test]
fn a_waiter_dropped_during_a_round_leaves_no_trace() {
    in_both_orders(
        Notify::new,
        [Notify::notify_waiters, |it| _ = poll_once(it.notified())],
        |it| {
            Probe::waiting(it.notified());
            it.notify_one();
            assert!(poll_once(it.notified()).is_ready());
        },
    );
}

#[test]
fn one_of_two_newcomers_gets_a_kept_notification() {
    model(|| {
        let notify = Arc::new(Notify::new());
        notify.notify_one();
        let other = fork(&notify, |it| poll_once(it.notified()).is_ready());
        assert_ne!(poll_once(notify.notified()).is_ready(), other.join().unwrap());
    });
}
