//! `Permits` and the wait list, through `Semaphore`, `Mutex`, `RwLock` and `Barrier`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rt_task::loom::{Plain, model};
use rt_task::park::block_on;

use super::race::{
    Probe, Spare, check_publication, check_release, check_succession, fork, in_both_orders,
    poll_once,
};
use crate::{Barrier, Mutex, RwLock, Semaphore, TryAcquireError};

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
    check_publication(empty, Semaphore::close, |it| {
        it.try_acquire().err() == Some(TryAcquireError::Closed)
    });
}

#[test]
fn every_change_to_the_word_is_published() {
    let (one, is_spent) = (|| Semaphore::new(1), |it: &Semaphore| it.available_permits() == 0);
    check_publication(one, |it| it.try_acquire().unwrap().forget(), is_spent);
    check_publication(one, |it| _ = it.forget_permits(1), is_spent);
    check_publication(one, |it| _ = poll_once(it.acquire_many(2)), is_spent);
}

#[test]
fn every_change_to_the_word_sees_the_one_before() {
    let changes: [fn(&Semaphore) -> bool; 3] =
        [|it| (add_one(it), true).1, |it| (it.close(), true).1, |it| it.forget_permits(1) == 1];
    for change in changes {
        check_succession(empty, add_one, change);
    }
}

#[test]
fn a_close_finds_the_line_gone_and_still_sees_what_came_before() {
    model(|| {
        let (semaphore, data) = (Arc::new(empty()), Plain::new());
        let waiting = Probe::waiting(semaphore.acquire());
        let added = Arc::new(std::sync::atomic::AtomicBool::new(false));
        let (was_added, written) = (added.clone(), data.clone());
        let closer = fork(&semaphore, move |it| {
            let is_later = was_added.load(Relaxed);
            it.close();
            is_later.then(|| written.get())
        });
        drop(waiting);
        data.bump();
        add_one(&semaphore);
        added.store(true, Relaxed);
        closer.join().unwrap();
    });
}

#[test]
fn a_change_past_a_waiter_is_published_too() {
    let add_two = |it: &Semaphore| {
        let waiting = Probe::waiting(it.acquire());
        it.add_permits(2);
        waiting.finish().unwrap().forget();
    };
    check_publication(empty, add_two, |it| it.available_permits() == 1);
    let with_a_waiter = || {
        let semaphore = Arc::new(empty());
        (Spare::new(Probe::waiting(semaphore.clone().acquire_owned())), semaphore)
    };
    check_publication(with_a_waiter, |it| it.1.close(), |it| it.1.is_closed());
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
        let mutex = Arc::new(Mutex::new(Plain::new()));
        let other = fork(&mutex, |it| _ = it.blocking_lock().bump());
        mutex.blocking_lock().bump();
        let extra = mutex.try_lock().map(|data| data.bump()).is_ok();
        other.join().unwrap();
        assert_eq!(mutex.try_lock().unwrap().get(), 2 + u32::from(extra));
    });
}

#[test]
fn no_writer_comes_between_a_write_and_its_downgrade() {
    model(|| {
        let lock = Arc::new(RwLock::new(Plain::new()));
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

#[test]
fn two_releases_at_once_serve_a_large_request() {
    model(|| {
        let semaphore = Arc::new(empty());
        let threads = [(); 2].map(|()| fork(&semaphore, add_one));
        let mut waiting = Probe::new(semaphore.acquire_many(2));
        waiting.poll();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        drop(waiting.finish().unwrap());
        assert_eq!(semaphore.available_permits(), 2);
    });
}

#[test]
fn permits_add_up_when_some_are_forgotten_beside_a_waiter() {
    model(|| {
        let semaphore = Arc::new(Semaphore::new(1));
        let forgotten = fork(&semaphore, |it| it.forget_permits(1));
        let _ = poll_once(semaphore.acquire_many(2));
        assert_eq!(forgotten.join().unwrap() + semaphore.available_permits(), 1);
    });
}

#[test]
fn two_requests_that_come_and_go_leave_the_permits_as_they_were() {
    let request = |it: &Semaphore| _ = poll_once(it.acquire_many(2));
    in_both_orders(
        || Semaphore::new(1),
        [request, request],
        |it| assert!(it.try_acquire().is_ok()),
    );
}

#[test]
fn two_closes_past_a_waiter_leave_it_closed() {
    model(|| {
        let semaphore = Arc::new(empty());
        let waiting = Probe::waiting(semaphore.acquire());
        let other = fork(&semaphore, Semaphore::close);
        semaphore.close();
        other.join().unwrap();
        assert!(waiting.finish().is_err() && semaphore.is_closed());
    });
}
