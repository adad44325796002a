use std::cell::RefCell;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rt_blocking::Pool;

use crate::{PATIENCE, occupy};

#[test]
fn close_cancels_jobs_at_the_cap_at_once_and_spares_started_and_mandatory_ones() {
    let pool = Pool::builder().max_threads(1).build();
    let (release, started) = occupy(&pool);
    let (record, order) = mpsc::channel();
    let mut queued = Vec::new();
    for number in 0..100 {
        let record = record.clone();
        queued.push(pool.spawn(|| ()));
        drop(pool.spawn_mandatory(move || record.send(number)));
    }
    pool.close();
    assert!(queued.into_iter().all(|job| block_on(job).unwrap_err().is_cancelled()));
    drop((release, pool));
    block_on(started).unwrap();
    assert!(order.try_iter().eq(0..100));
}

#[test]
fn at_close_the_first_jobs_that_fit_run_together_and_the_rest_are_cancelled() {
    for (cap, occupied) in [(1, 0), (4, 0), (4, 3), (16, 5)] {
        let pool = Pool::builder().max_threads(cap).build();
        let held = Vec::from_iter((0..occupied).map(|_| occupy(&pool)));
        let all = Arc::new(Barrier::new(cap - occupied + 1));
        let spawn = |all: Arc<Barrier>| pool.spawn(move || _ = all.wait());
        let fitting = Vec::from_iter(std::iter::repeat_n(all.clone(), cap - occupied).map(spawn));
        let surplus = pool.spawn(|| ());
        pool.close();
        assert!(block_on(surplus).unwrap_err().is_cancelled());
        all.wait();
        assert!(fitting.into_iter().all(|job| block_on(job).is_ok()));
        drop(held);
    }
}

#[test]
fn a_job_that_was_awaited_or_aborted_takes_no_room_at_close() {
    for _ in 0..500 {
        let pool = Pool::builder().max_threads(1).build();
        let awaited = pool.spawn(|| ());
        while !awaited.is_finished() {
            thread::yield_now();
        }
        let last = pool.spawn(|| ());
        drop(pool);
        block_on(last).unwrap();
    }
    // The one thread is held up before it looks at the queue.
    let barrier = Arc::new(Barrier::new(2));
    let theirs = barrier.clone();
    let pool = Pool::builder().max_threads(1).around_thread(move |_| _ = theirs.wait()).build();
    pool.spawn(|| ()).abort();
    let last = pool.spawn(|| ());
    pool.close();
    barrier.wait();
    block_on(last).unwrap();
}

#[test]
fn a_closed_pool_admits_the_thread_that_it_is_told_to_while_it_has_room() {
    let pool = Pool::builder().max_threads(1).build();
    pool.close();
    pool.admit_during(|| {
        let (_release, _job) = occupy(&pool);
        assert!(block_on(pool.spawn(|| ())).unwrap_err().is_cancelled());
        pool.start(|| ()).unwrap();
        thread::scope(|scope| _ = scope.spawn(|| pool.start(|| ()).unwrap_err()));
    });
    pool.start(|| ()).unwrap_err();
}

#[test]
fn a_closed_pool_refuses_everything() {
    let pool = Pool::default();
    pool.close();
    assert!(block_on(pool.spawn(|| ())).unwrap_err().is_cancelled());
    assert!(block_on(pool.spawn_mandatory(|| ())).unwrap_err().is_cancelled());
    assert!(pool.start(|| ()).unwrap_err().to_string().contains("closed"));
    assert!(pool.is_idle());
}

#[test]
fn work_accepted_just_before_the_drop_runs() {
    for _ in 0..200 {
        let pool = Pool::default();
        let (first, ran) = mpsc::channel();
        let (second, third) = (first.clone(), first.clone());
        drop(pool.spawn(move || third.send(())));
        drop(pool.spawn_mandatory(move || first.send(())));
        pool.start(move || second.send(()).unwrap()).unwrap();
        drop(pool);
        assert_eq!(ran.try_iter().count(), 3);
    }
}

#[test]
fn a_join_that_runs_out_of_time_can_be_repeated() {
    let pool = Pool::default();
    let (release, job) = occupy(&pool);
    let deadline = Instant::now() + Duration::from_millis(5);
    assert!(!pool.join(Some(deadline)) && Instant::now() >= deadline);
    drop(release);
    assert!(pool.join(None) && job.is_finished());
}

#[test]
fn after_a_join_that_ran_out_of_time_the_drop_does_not_wait() {
    let pool = Pool::default();
    let (release, job) = occupy(&pool);
    assert!(!pool.join(Some(Instant::now())));
    drop((pool, release));
    block_on(job).unwrap();
}

#[test]
fn every_joiner_returns_after_the_threads_locals_are_gone() {
    thread_local!(static HELD: RefCell<Option<Arc<()>>> = const { RefCell::new(None) });
    let pool = Pool::default();
    let token = Arc::new(());
    let all = Arc::new(Barrier::new(9));
    for _ in 0..8 {
        let (token, all) = (token.clone(), all.clone());
        drop(pool.spawn(move || (HELD.set(Some(token)), all.wait())));
    }
    all.wait();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert!(pool.join(None) && Arc::strong_count(&token) == 1));
        }
    });
}

#[test]
fn the_pools_own_threads_can_join_it_together() {
    let pool = Arc::new(Pool::default());
    let both = Arc::new(Barrier::new(2));
    let jobs = [(); 2].map(|()| {
        let (theirs, both) = (pool.clone(), both.clone());
        pool.spawn(move || {
            both.wait();
            theirs.join(None)
        })
    });
    assert!(jobs.into_iter().all(|job| block_on(job).unwrap()));
}

#[test]
fn a_job_can_drop_its_own_pool() {
    let pool = Pool::default();
    let (give, given) = mpsc::channel::<Pool>();
    let job = pool.spawn(move || drop(given.recv_timeout(PATIENCE).unwrap()));
    give.send(pool).unwrap();
    block_on(job).unwrap();
}

#[test]
fn every_job_that_races_with_close_resolves() {
    for _ in 0..100 {
        let pool = Pool::builder().max_threads(2).build();
        let jobs = thread::scope(|scope| {
            scope.spawn(|| pool.close());
            (0..200).map(|_| pool.spawn(|| ())).collect::<Vec<_>>()
        });
        assert!(pool.join(None) && pool.is_idle());
        assert!(jobs.iter().all(|job| job.is_finished()));
    }
}

#[test]
fn a_join_from_a_job_waits_for_the_other_jobs() {
    let pool = Arc::new(Pool::default());
    let (_release, _job) = occupy(&pool);
    let theirs = pool.clone();
    let joined = pool.spawn(move || theirs.join(Some(Instant::now())));
    assert!(!block_on(joined).unwrap());
}

#[test]
fn a_join_waits_for_what_a_wrapper_does_after_its_threads_life() {
    let barrier = Arc::new(Barrier::new(2));
    let theirs = barrier.clone();
    let around = move |run: &mut dyn FnMut()| {
        run();
        (0..2).for_each(|_| _ = theirs.wait());
    };
    let pool = Pool::builder().around_thread(around).build();
    block_on(pool.spawn(|| ())).unwrap();
    pool.close();
    barrier.wait();
    let early = pool.join(Some(Instant::now()));
    barrier.wait();
    assert!(!early && pool.join(None));
}
