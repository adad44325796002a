use std::sync::Arc;

use rt_task::loom::atomic::{AtomicBool, Ordering::Relaxed};
use rt_task::loom::model;

use super::{Probe, check_release, fork, publish};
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
