//! The permit word and the waiter list, through `Semaphore`, `Mutex`, `RwLock` and `Barrier`.

use std::sync::Arc;

use rt_task::loom::model;
use rt_task::park::block_on;

use super::{Data, Probe, check_publication, check_release, fork};
use crate::{Barrier, Mutex, RwLock, Semaphore};

fn empty() -> Semaphore {
    Semaphore::new(0)
}

fn add_one(semaphore: &Semaphore) {
    semaphore.add_permits(1);
}

#[test]
fn a_release_reaches_a_waiter_at_every_stage() {
    check_release(empty, add_one, async |it| it.acquire().await.unwrap().forget());
}

#[test]
fn a_close_reaches_a_waiter_at_every_stage() {
    check_release(empty, Semaphore::close, async |it| assert!(it.acquire().await.is_err()));
}

#[test]
fn every_look_at_the_word_sees_what_came_before() {
    check_publication(empty, add_one, |it| it.available_permits() == 1);
    check_publication(empty, add_one, |it| it.try_acquire().is_ok());
    check_publication(empty, add_one, |it| it.forget_permits(1) == 1);
    check_publication(empty, Semaphore::close, Semaphore::is_closed);
}

#[test]
fn a_change_past_a_waiter_is_published_too() {
    let add_two = |it: &Semaphore| {
        let waiting = Probe::waiting(it.acquire());
        it.add_permits(2);
        waiting.finish().unwrap().forget();
    };
    check_publication(empty, add_two, |it| it.available_permits() == 1);
    let close = |it: &Semaphore| {
        let _waiting = Probe::waiting(it.acquire());
        it.close();
    };
    check_publication(empty, close, Semaphore::is_closed);
}

#[test]
fn a_waiter_dropped_during_a_release_passes_its_permits_on() {
    for wanted in [1, 2, 3] {
        model(move || {
            let semaphore = Arc::new(Semaphore::new(0));
            let first = Probe::waiting(semaphore.acquire_many(wanted));
            let release = fork(&semaphore, |it| (0..2).for_each(|_| it.add_permits(1)));
            let mut second = Probe::new(semaphore.acquire());
            second.poll();
            drop(first);
            release.join().unwrap();
            drop(second.finish().unwrap());
            assert_eq!(semaphore.available_permits(), 2);
        });
    }
}

#[test]
fn permits_add_up_after_a_close_a_release_and_a_drop() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(1));
        let threads = [fork(&semaphore, Semaphore::close), fork(&semaphore, add_one)];
        Probe::new(semaphore.acquire_many(2)).poll();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(semaphore.is_closed());
        assert_eq!(semaphore.available_permits(), 2);
    });
}

#[test]
fn a_mutex_excludes() {
    model(|| {
        let mutex = Arc::new(Mutex::new(Data::default()));
        let other = fork(&mutex, |it| it.blocking_lock().bump());
        mutex.blocking_lock().bump();
        let extra = mutex.try_lock().map(|data| data.bump()).is_ok();
        other.join().unwrap();
        assert_eq!(mutex.try_lock().unwrap().get(), 2 + u32::from(extra));
    });
}

#[test]
fn no_writer_comes_between_a_write_and_its_downgrade() {
    model(|| {
        let lock = Arc::new(RwLock::new(Data::default()));
        let other = fork(&lock, |it| {
            it.blocking_read().get();
            it.blocking_write().bump();
        });
        let writing = lock.blocking_write();
        writing.bump();
        let written = writing.get();
        assert_eq!(writing.downgrade().get(), written);
        other.join().unwrap();
        assert_eq!(lock.try_write().unwrap().get(), 2);
    });
}

#[test]
fn each_round_of_a_barrier_has_one_leader() {
    model(|| {
        let barrier = Arc::new(Barrier::new(2));
        let rounds = |it: &Barrier| [(); 2].map(|()| block_on(it.wait()).is_leader());
        let other = fork(&barrier, rounds);
        assert_eq!(rounds(&barrier).map(|leads| !leads), other.join().unwrap());
    });
}
