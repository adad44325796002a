use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use rt_sync::{Semaphore, TryAcquireError};

use crate::probe::{Event, Probe, hooked_waker, now, panic_of, without_budget};

#[test]
fn a_large_request_is_not_overtaken() {
    static SEMAPHORE: Semaphore = Semaphore::const_new(2);
    let large = Probe::waiting(SEMAPHORE.acquire_many(3));
    let mut small = Probe::waiting(SEMAPHORE.acquire());
    assert_eq!(SEMAPHORE.try_acquire().unwrap_err(), TryAcquireError::NoPermits);
    assert_eq!(now(SEMAPHORE.acquire_many(0)).unwrap().num_permits(), 0);
    SEMAPHORE.add_permits(1);
    small.assert_waits();
    assert_eq!(large.finish().unwrap().num_permits(), 3);
    drop(small.finish());
    assert_eq!(SEMAPHORE.available_permits(), 3);
}

#[test]
fn closing_fails_every_request_and_loses_no_permit() {
    let semaphore = Arc::new(Semaphore::new(1));
    let held = semaphore.clone().try_acquire_owned().unwrap();
    let waiting = [1, 2, 1].map(|n| Probe::waiting(semaphore.acquire_many(n)));
    semaphore.add_permits(2);
    (0..2).for_each(|_| semaphore.close());
    for request in waiting {
        assert_eq!(request.finish().unwrap_err().to_string(), "semaphore closed");
    }
    drop(held);
    assert!(semaphore.is_closed());
    assert_eq!(semaphore.available_permits(), 3);
    assert_eq!(semaphore.try_acquire_many(0).unwrap_err(), TryAcquireError::Closed);
    assert!(now(semaphore.clone().acquire_owned()).is_err());
    assert!(semaphore.blocking_acquire().is_err());
}

#[test]
fn permits_split_merge_and_are_forgotten() {
    let semaphore = Arc::new(Semaphore::new(10));
    macro_rules! exercise {
        ($permit:expr) => {
            let mut permit = $permit.unwrap();
            assert!(permit.split(5).is_none());
            let (one, two) = (permit.split(1).unwrap(), permit.split(2).unwrap());
            one.forget();
            permit.merge(two);
            assert_eq!(permit.num_permits(), 3);
            let available = permit.semaphore().available_permits();
            drop(permit);
            assert_eq!(semaphore.available_permits(), available + 3);
        };
    }
    exercise!(semaphore.try_acquire_many(4));
    exercise!(semaphore.clone().blocking_acquire_many_owned(4));
    assert_eq!([3, 9, 1].map(|n| semaphore.forget_permits(n)), [3, 5, 0]);
    assert_eq!(Arc::strong_count(&semaphore), 1);
}

#[test]
fn merging_across_semaphores_panics_and_loses_nothing() {
    let (a, b) = (Semaphore::new(1), Semaphore::new(1));
    let message = panic_of(|| a.try_acquire().unwrap().merge(b.try_acquire().unwrap()));
    assert!(message.contains("different semaphores"));
    assert_eq!((a.available_permits(), b.available_permits()), (1, 1));
}

#[test]
fn too_many_permits_panic_and_change_nothing() {
    const MAX: usize = Semaphore::MAX_PERMITS;
    assert_eq!(MAX, usize::MAX >> 3);
    assert!(panic_of(|| Semaphore::new(MAX + 1)).contains("MAX_PERMITS"));
    let semaphore = Semaphore::new(MAX - 1);
    for n in [2, MAX, usize::MAX] {
        assert!(panic_of(|| semaphore.add_permits(n)).contains("MAX_PERMITS"));
    }
    semaphore.add_permits(1);
    assert_eq!(semaphore.available_permits(), MAX);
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

#[test]
fn a_request_for_nothing_waits_for_nobody_even_without_budget() {
    let semaphore = Semaphore::new(0);
    let _ahead = Probe::waiting(semaphore.acquire());
    let nothing = without_budget(|| Probe::waiting(semaphore.acquire_many(0)));
    assert!(nothing.finish().is_ok());
}

#[test]
fn permits_that_come_just_before_a_request_lines_up_are_counted() {
    static SEMAPHORE: Semaphore = Semaphore::const_new(0);
    let waker =
        hooked_waker(|event| SEMAPHORE.add_permits(if event == Event::Clone { 3 } else { 0 }));
    let permit = Probe::new(SEMAPHORE.acquire()).poll_with(&waker);
    assert!(permit.is_ready() && SEMAPHORE.available_permits() == 2);
}
