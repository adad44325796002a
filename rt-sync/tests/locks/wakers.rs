//! Wakers that change, panic, or call back into the primitive.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use rt_sync::{CancellationToken, Notify, Semaphore};

use crate::probe::{Probe, panic_of};

/// Runs a closure when it is woken, and again when it is dropped.
struct Callback<F: Fn(bool)>(F);

impl<F: Fn(bool)> Wake for Callback<F> {
    fn wake(self: Arc<Self>) {
        self.0(true);
    }
}

impl<F: Fn(bool)> Drop for Callback<F> {
    fn drop(&mut self) {
        self.0(false);
    }
}

/// A future that waits, with a waker that runs `call`.
fn calling<'a, T>(
    future: impl Future<Output = T> + 'a,
    call: impl Fn(bool) + Send + Sync + 'static,
) -> Probe<'a, T> {
    let mut probe = Probe::new(future);
    assert!(probe.poll_with(&Waker::from(Arc::new(Callback(call)))).is_pending());
    probe
}

#[test]
fn only_the_latest_waker_is_woken() {
    let notify = Notify::new();
    let mut waiting = calling(notify.notified(), |woken| assert!(!woken));
    waiting.assert_waits();
    notify.notify_one();
    waiting.finish();
}

/// Each callback takes the list's lock, and would never return if that were held.
#[test]
fn no_waker_is_woken_or_dropped_under_the_lock() {
    let semaphore = Arc::new(Semaphore::new(0));
    let waiter = || {
        let weak: Weak<Semaphore> = Arc::downgrade(&semaphore);
        calling(semaphore.acquire(), move |_| {
            Probe::waiting(weak.upgrade().unwrap().acquire_many(9)).cancel();
        })
    };
    let [mut replaced, dropped, first, second] = [(); 4].map(|()| waiter());
    replaced.assert_waits();
    drop(dropped);
    semaphore.add_permits(3);
    drop((replaced.finish(), first, second));
    assert_eq!(semaphore.available_permits(), 3);
}

#[test]
fn a_waker_that_panics_costs_no_other_its_wake_up() {
    let root = CancellationToken::new();
    let child = root.child_token();
    let _broken = [(); 2].map(|()| calling(root.cancelled(), |woken| assert!(!woken, "broken")));
    let others = [&root, &child].map(|token| Probe::waiting(token.cancelled()));
    assert_eq!(panic_of(|| root.cancel()), "broken");
    others.into_iter().for_each(Probe::finish);
}

#[test]
fn the_whole_tree_is_cancelled_before_anyone_wakes() {
    let root = CancellationToken::new();
    let leaf = root.child_token().child_token();
    let mut waiting = calling(root.cancelled(), move |_| assert!(leaf.is_cancelled()));
    root.cancel();
    assert!(waiting.poll().is_ready());
}

#[test]
fn a_waiter_that_is_leaked_harms_nobody() {
    let semaphore = Semaphore::new(0);
    // A leak checker passes over what a static points to.
    static LEAKED: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
    let leaked = Box::into_raw(Box::new(Probe::waiting(semaphore.acquire())));
    LEAKED.store(leaked.cast(), Ordering::Relaxed);
    let moved = Box::new(semaphore);
    let next = Probe::waiting(moved.acquire());
    moved.add_permits(2);
    assert!(next.finish().is_ok());
}
