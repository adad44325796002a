use std::panic::panic_any;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use futures::executor::block_on;
use rt_blocking::Pool;

use crate::{Bomb, PATIENCE, occupy};

#[test]
fn a_job_runs_on_one_of_the_pools_threads() {
    let (pool, other) = (Arc::new(Pool::default()), Pool::default());
    let theirs = pool.clone();
    let job = pool.spawn(move || (theirs.owns_current_thread(), other.owns_current_thread()));
    assert_eq!(block_on(job).unwrap(), (true, false));
    assert!(!pool.owns_current_thread());
}

#[test]
fn a_panic_reaches_the_handle_and_spares_the_thread() {
    let pool = Pool::builder().max_threads(1).build();
    let before = block_on(pool.spawn(|| thread::current().id())).unwrap();
    let error = block_on(pool.spawn(|| panic!("planted"))).unwrap_err();
    assert_eq!(error.into_panic().downcast_ref(), Some(&"planted"));
    assert_eq!(block_on(pool.spawn(|| thread::current().id())).unwrap(), before);
}

#[test]
fn up_to_the_default_cap_no_start_depends_on_an_end() {
    let pool = Pool::default();
    // The second round meets sleeping threads where the first met none.
    for _ in 0..2 {
        let all = Arc::new(Barrier::new(512));
        let jobs: Vec<_> = (0..512)
            .map(|_| all.clone())
            .map(|all| pool.spawn(move || all.wait().is_leader()))
            .collect();
        assert_eq!(jobs.into_iter().map(block_on).filter(|led| *led.as_ref().unwrap()).count(), 1);
    }
}

#[test]
fn a_job_behind_a_flood_of_short_ones_starts_while_an_earlier_one_waits_for_it() {
    let pool = Pool::default();
    for flood in [0, 1, 100, 10_000] {
        let (signal, signalled) = mpsc::channel();
        (0..flood).for_each(|_| drop(pool.spawn(|| ())));
        let waiter = pool.spawn(move || signalled.recv_timeout(PATIENCE));
        (0..flood).for_each(|_| drop(pool.spawn(|| ())));
        drop(pool.spawn(move || signal.send(())));
        block_on(waiter).unwrap().unwrap();
    }
}

#[test]
fn at_the_cap_jobs_queue_in_order_and_the_caller_goes_on() {
    let pool = Pool::builder().max_threads(1).build();
    let (release, _job) = occupy(&pool);
    let (record, order) = mpsc::channel();
    for number in 0..10_000 {
        let record = record.clone();
        drop(pool.spawn(move || record.send(number)));
    }
    assert!(order.try_recv().is_err());
    drop((release, record));
    assert!(order.iter().eq(0..10_000));
}

#[test]
fn no_more_jobs_run_at_once_than_the_cap() {
    let pool = Pool::builder().max_threads(3).build();
    let running = Arc::new(AtomicUsize::new(0));
    let job = move || {
        let beside = running.fetch_add(1, SeqCst);
        thread::yield_now();
        running.fetch_sub(1, SeqCst);
        beside
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let jobs: Vec<_> = (0..100).map(|_| pool.spawn(job.clone())).collect();
                assert!(jobs.into_iter().all(|job| block_on(job).unwrap() < 3));
            });
        }
    });
}

#[test]
fn a_queued_job_can_be_aborted_and_a_started_one_cannot() {
    let pool = Pool::builder().max_threads(1).build();
    let (release, started) = occupy(&pool);
    let queued = pool.spawn(|| panic!("an aborted job ran"));
    started.abort();
    queued.abort();
    drop(release);
    block_on(started).unwrap();
    assert!(block_on(queued).unwrap_err().is_cancelled());
}

#[test]
fn on_idle_follows_the_last_job_and_its_handle() {
    let (notify, notified) = mpsc::channel();
    let pool = Pool::builder().on_idle(move || _ = notify.send(())).build();
    assert!(pool.is_idle());
    let (release, job) = occupy(&pool);
    block_on(pool.spawn(|| ())).unwrap();
    assert!(!pool.is_idle() && notified.try_recv().is_err());
    drop(release);
    notified.recv_timeout(PATIENCE).unwrap();
    assert!(pool.is_idle() && job.is_finished());
}

#[test]
fn start_passes_the_queue_and_the_cap() {
    let pool = Pool::builder().max_threads(1).build();
    let (release, _job) = occupy(&pool);
    let queued = pool.spawn(|| ());
    let (signal, signalled) = mpsc::channel();
    pool.start(move || signal.send(()).unwrap()).unwrap();
    signalled.recv_timeout(PATIENCE).unwrap();
    assert!(!queued.is_finished());
    drop(release);
    block_on(queued).unwrap();
}

#[test]
#[should_panic(expected = "allow at least one")]
fn a_cap_of_zero_is_refused() {
    _ = Pool::builder().max_threads(0);
}

#[test]
fn the_pool_reports_its_threads_and_its_queued_and_running_jobs() {
    let pool = Pool::builder().max_threads(2).build();
    assert_eq!((pool.threads(), pool.queued(), pool.running().len()), (0, 0, 0));
    let held = [occupy(&pool), occupy(&pool)];
    (0..3).for_each(|_| drop(pool.spawn(|| ())));
    assert_eq!((pool.threads(), pool.queued()), (2, 3));
    let running = pool.running();
    assert_eq!(running.len(), 2);
    assert!(held.iter().all(|(_, job)| running.iter().any(|info| info.id == job.id())));
    drop(held);
    assert!(pool.join(None));
    assert_eq!((pool.threads(), pool.queued(), pool.running().len()), (0, 0, 0));
}

#[test]
fn destructors_that_panic_lose_no_thread_and_no_other_job() {
    let pool = Pool::builder().max_threads(1).build();
    let holding = |bomb: Bomb| move || drop(bomb);
    let (release, _job) = occupy(&pool);
    let aborted = pool.spawn(holding(Bomb));
    aborted.abort();
    drop(pool.spawn(|| Bomb));
    drop(pool.spawn(|| panic_any(Bomb)));
    drop(release);
    assert!(block_on(aborted).unwrap_err().is_panic());

    let (release, _job) = occupy(&pool);
    let swept = [pool.spawn(holding(Bomb)), pool.spawn(holding(Bomb))];
    pool.close();
    let refused = pool.spawn(holding(Bomb));
    assert!(swept.into_iter().chain([refused]).all(|job| block_on(job).unwrap_err().is_panic()));
    drop(release);
    assert!(pool.join(None) && pool.is_idle());
}

#[test]
#[ignore = "scale"]
fn scale_ten_million_queued_jobs_run_in_order() {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    const JOBS: usize = 10_000_000;
    let pool = Pool::builder().max_threads(1).build();
    let (release, _job) = occupy(&pool);
    for number in 0..JOBS {
        drop(pool.spawn(move || NEXT.compare_exchange(number, number + 1, SeqCst, SeqCst)));
    }
    assert_eq!(pool.queued(), JOBS);
    drop(release);
    assert_eq!(block_on(pool.spawn(|| NEXT.load(SeqCst))).unwrap(), JOBS);
}
