use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::sync::TryAcquireError::{Closed, NoPermits};

use crate::probe::{now, panics, panics_here, waiting};

const MAX: usize = Semaphore::MAX_PERMITS;

#[test]
fn there_is_a_most_permits() {
    assert_eq!(MAX, usize::MAX >> 3);
    panics(|| Semaphore::new(MAX + 1));
    panics(|| Semaphore::const_new(MAX + 1));
    let semaphore = Semaphore::new(MAX - 1);
    semaphore.add_permits(1);
    assert_eq!(semaphore.available_permits(), MAX);
    panics(|| semaphore.add_permits(1));
    panics(|| Semaphore::new(0).add_permits(MAX + 1));
}

#[test]
fn every_way_to_acquire_takes_its_permits_until_they_are_dropped_or_it_is_closed() {
    macro_rules! check {
        ($it:ident: $($count:literal $acquire:expr;)*) => {$(
            let $it = Arc::new(Semaphore::new(5));
            let permit = $acquire.unwrap();
            assert_eq!((permit.num_permits(), $it.available_permits()), ($count, 5 - $count));
            assert!(std::ptr::eq::<Semaphore>(permit.semaphore() as &Semaphore, &*$it));
            $it.close();
            drop(permit);
            assert!($it.is_closed() && $it.available_permits() == 5 && $acquire.is_err());
        )*};
    }
    check! { it:
        1 now(it.acquire()); 1 it.try_acquire(); 1 it.blocking_acquire();
        3 now(it.acquire_many(3)); 3 it.try_acquire_many(3); 3 it.blocking_acquire_many(3);
        0 now(it.acquire_many(0)); 0 it.try_acquire_many(0);
        1 now(it.clone().acquire_owned()); 1 it.clone().try_acquire_owned();
        1 it.clone().blocking_acquire_owned(); 3 now(it.clone().acquire_many_owned(3));
        3 it.clone().try_acquire_many_owned(3); 3 it.clone().blocking_acquire_many_owned(3);
    }
}

#[test]
fn a_try_takes_all_or_nothing_and_says_why() {
    let semaphore = Semaphore::const_new(1);
    assert_eq!(semaphore.try_acquire_many(2).err(), Some(NoPermits));
    let _held = semaphore.try_acquire().unwrap();
    assert_eq!((semaphore.try_acquire().err(), semaphore.is_closed()), (Some(NoPermits), false));
    semaphore.close();
    assert_eq!(semaphore.try_acquire().err(), Some(Closed));
}

#[test]
fn a_large_request_holds_up_smaller_ones_until_it_is_served_or_dropped() {
    for is_dropped in [false, true] {
        let semaphore = Semaphore::new(1);
        let (large, mut small) = (waiting(semaphore.acquire_many(3)), waiting(semaphore.acquire()));
        semaphore.add_permits(1);
        small.still_waits();
        assert_eq!((semaphore.available_permits(), semaphore.forget_permits(9)), (0, 0));
        assert!(semaphore.try_acquire().is_err() && semaphore.try_acquire_many(0).is_ok());
        if is_dropped {
            drop(large);
        } else {
            semaphore.add_permits(1);
            small.still_waits();
            drop(large.finish());
        }
        drop(small.finish());
        assert_eq!(semaphore.available_permits(), if is_dropped { 2 } else { 3 });
    }
}

#[test]
fn a_close_fails_the_waiters_and_loses_none_of_what_they_had_collected() {
    for added in [0, 1, 2] {
        let semaphore = Semaphore::new(1);
        let (first, second) = (waiting(semaphore.acquire_many(3)), waiting(semaphore.acquire()));
        semaphore.add_permits(added);
        semaphore.close();
        assert!(first.finish().is_err() && second.finish().is_err());
        assert_eq!(semaphore.available_permits(), 1 + added);
    }
}

#[test]
fn forgetting_takes_what_there_is_and_reopens_nothing() {
    let semaphore = Semaphore::new(5);
    assert_eq!([0, 2].map(|n| semaphore.forget_permits(n)), [0, 2]);
    semaphore.close();
    assert_eq!([usize::MAX, 1].map(|n| semaphore.forget_permits(n)), [3, 0]);
    semaphore.add_permits(1);
    assert!(semaphore.is_closed() && semaphore.try_acquire().is_err());
}

#[test]
fn permits_split_merge_and_are_forgotten() {
    macro_rules! check {
        ($take:expr) => {
            let semaphore = Arc::new(Semaphore::new(2 * u32::MAX as usize));
            let other = Arc::new(Semaphore::new(1));
            let mut permit = $take(&semaphore, u32::MAX);
            permit.merge($take(&semaphore, u32::MAX));
            assert_eq!(
                (permit.num_permits() as u64, semaphore.available_permits()),
                ((1 << 33) - 2, 0)
            );
            assert!(permit.split(usize::MAX).is_none());
            permit.split(permit.num_permits() - 3).unwrap().forget();
            drop((permit.split(0).unwrap(), permit.split(1).unwrap()));
            assert_eq!((permit.num_permits(), semaphore.available_permits()), (2, 1));
            panics_here(|| permit.merge($take(&other, 1)));
            drop(permit);
            assert_eq!((semaphore.available_permits(), other.available_permits()), (3, 1));
        };
    }
    fn borrowed(from: &Semaphore, n: u32) -> tokio::sync::SemaphorePermit<'_> {
        from.try_acquire_many(n).unwrap()
    }
    check!(borrowed);
    check!(|from: &Arc<Semaphore>, n| from.clone().try_acquire_many_owned(n).unwrap());
}
