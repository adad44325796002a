use std::pin::pin;
use std::sync::Arc;

use rt_sync::Notify;

use crate::probe::{Probe, now};

#[test]
fn single_notifications_are_kept_as_one() {
    static NOTIFY: Notify = Notify::const_new();
    NOTIFY.notify_one();
    NOTIFY.notify_last();
    now(NOTIFY.notified());
    Probe::waiting(NOTIFY.notified()).cancel();
}

#[test]
fn a_round_spares_later_futures_and_the_kept_notification() {
    let notify = Notify::new();
    notify.notify_one();
    let earlier = notify.notified();
    notify.notify_waiters();
    now(earlier);
    now(notify.notified());
    Probe::waiting(notify.notified()).cancel();
}

#[test]
fn enabling_joins_the_line_and_completion_lasts() {
    let notify = Arc::new(Notify::new());
    let mut first = pin!(notify.notified());
    let mut second = pin!(notify.clone().notified_owned());
    assert!(!first.as_mut().enable() && !second.as_mut().enable());
    let waiting = Probe::waiting(second.as_mut());
    notify.notify_one();
    notify.notify_one();
    waiting.finish();
    assert!(first.as_mut().enable() && second.as_mut().enable());
    now(first.as_mut());
    now(first);
    Probe::waiting(notify.notified()).cancel();
}

#[test]
fn enabling_keeps_the_waker_of_an_earlier_poll() {
    let notify = Notify::new();
    let notified = std::cell::RefCell::new(Box::pin(notify.notified()));
    let waiting =
        Probe::waiting(std::future::poll_fn(|cx| notified.borrow_mut().as_mut().poll(cx)));
    assert!(!notified.borrow_mut().as_mut().enable());
    notify.notify_one();
    waiting.finish();
}
