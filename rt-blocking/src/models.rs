//! Loom models of the pool. Loom reports a job that is left behind as a deadlock.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A submission against a searcher that stops or notifies the next, and against a thread that
//!   exits at its keep-alive. Code: `search.rs`. Models: `a_job_that_races_with_the_end_…`,
//!   `a_job_starts_while_…`, `a_job_that_races_with_a_retirement_…`.
//! - The pool's cap, and a refused thread. Code: `shared/`. Models: `a_job_at_the_cap_…`,
//!   `a_job_waits_for_the_live_thread_…`, `jobs_that_race_for_a_refused_thread_…`.
//! - The pool's `close` and `join` against a submission, `start` and a thread going to sleep. Code:
//!   `shared/`, `job_count.rs`. Models: `a_job_that_races_with_close_…`, `a_mandatory_job_…`,
//!   `work_that_races_with_join_…`, `a_routine_within_the_cap_…`,
//!   `a_job_that_follows_an_awaited_one_…`, `close_finds_a_thread_…`.
//! - The queue's two ends. Code: `queue.rs`. Models: `each_item_of_the_queue_…`.
//! - The pool's idleness. Code: `job_count.rs`. Models: `an_idle_pool_has_published_…`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rt_task::loom::{Condvar, Mutex, Plain, model, thread};
use rt_task::park::block_on;

use crate::queue::PriorityQueue;
use crate::{Builder, Pool};

fn pool(max_threads: usize) -> Builder {
    Pool::builder().max_threads(max_threads).keep_alive(Duration::MAX)
}

#[derive(Clone)]
struct Signal(Arc<(Mutex<bool>, Condvar)>);

impl Signal {
    fn new() -> Self {
        Self(Arc::new((Mutex::new(false), Condvar::new())))
    }

    fn set(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    fn wait(&self) {
        let mut set = self.0.0.lock();
        while !*set {
            self.0.1.wait(&mut set);
        }
    }
}

/// For a model with so many schedules that it leaves the pool's end to the smaller ones.
fn large_model(run: fn() -> Pool) {
    model(move || {
        let _pool = run();
        loom::stop_exploring();
    });
}

/// Submits a job that only sets the signal that this returns.
fn signalling_job(pool: &Pool) -> Signal {
    let signal = Signal::new();
    let theirs = signal.clone();
    drop(pool.spawn(move || theirs.set()));
    signal
}

#[test]
fn a_job_that_races_with_the_end_of_a_search_runs() {
    model(|| {
        let pool = pool(1).build();
        signalling_job(&pool).wait();
        signalling_job(&pool).wait();
    });
}

#[test]
fn a_job_starts_while_an_earlier_one_waits_for_it() {
    large_model(|| {
        let pool = pool(2).build();
        let released = Signal::new();
        let (first, second) = (released.clone(), released.clone());
        drop(pool.spawn(move || first.wait()));
        drop(pool.spawn(move || second.set()));
        released.wait();
        pool
    });
}

#[test]
fn a_job_that_races_with_a_retirement_runs() {
    model(|| {
        let pool = pool(1).keep_alive(Duration::ZERO).build();
        signalling_job(&pool).wait();
        signalling_job(&pool).wait();
    });
}

#[test]
fn a_job_waits_for_the_live_thread_when_another_is_refused() {
    large_model(|| {
        let asked = AtomicUsize::new(0);
        let name = move || if asked.fetch_add(1, Relaxed) == 0 { "ok" } else { "\0" }.to_owned();
        let pool = pool(2).thread_name_fn(name).build();
        let signals = [(); 3].map(|()| signalling_job(&pool));
        signals.iter().for_each(Signal::wait);
        pool
    });
}

#[test]
fn jobs_that_race_for_a_refused_thread_all_fail() {
    model(|| {
        let pool = Arc::new(pool(1).thread_name_fn(|| "\0".to_owned()).build());
        let theirs = pool.clone();
        let other = thread::spawn(move || theirs.spawn(|| ()));
        let jobs = [pool.spawn(|| ()), other.join().unwrap()];
        assert!(jobs.iter().all(|job| job.is_finished()) && pool.is_idle());
    });
}

#[test]
fn a_job_that_races_with_close_is_cancelled_without_waiting_for_a_thread() {
    model(|| {
        let pool = Arc::new(pool(1).build());
        let released = Signal::new();
        let held = released.clone();
        pool.start_within_cap(move || held.wait()).unwrap();
        // Leaves a notification pending, so that the job below takes no lock that would order it
        // with `close`.
        drop(pool.spawn(|| ()));
        let theirs = pool.clone();
        let submitter = thread::spawn(move || theirs.spawn(|| ()));
        pool.close();
        assert!(submitter.join().unwrap().is_finished());
        released.set();
    });
}

#[test]
fn a_mandatory_job_that_races_with_join_is_refused_or_waited_for() {
    model(|| {
        let pool = Arc::new(pool(1).build());
        let runs = Arc::new(AtomicUsize::new(0));
        let (theirs, counted) = (pool.clone(), runs.clone());
        let submitter =
            thread::spawn(move || theirs.spawn_mandatory(move || counted.fetch_add(1, Relaxed)));
        assert!(pool.join(None));
        let ran_in_time = runs.load(Relaxed) == 1;
        assert_eq!(block_on(submitter.join().unwrap()).is_ok(), ran_in_time);
    });
}

#[test]
fn an_idle_pool_has_published_what_its_jobs_did() {
    model(|| {
        let idle = Signal::new();
        let notify = idle.clone();
        let pool = pool(1).on_idle(move || notify.set()).build();
        let memory = Plain::new();
        let written = memory.clone();
        drop(pool.spawn(move || written.bump()));
        // Loom does not move a load after a write by a thread that has not started.
        thread::yield_now();
        assert!(!pool.is_idle() || memory.get() == 1);
        idle.wait();
        assert!(pool.is_idle());
    });
}

#[test]
fn work_that_races_with_join_for_a_thread_of_its_own_is_refused_or_waited_for() {
    for swapped in [false, true] {
        model(move || {
            let (pool, memory) = (Arc::new(pool(1).build()), Plain::new());
            let (theirs, written) = (pool.clone(), memory.clone());
            let start = move || theirs.start(move || _ = written.bump()).is_ok();
            let join = move || pool.join(None) && memory.get() == 1;
            if swapped {
                let other = thread::spawn(join);
                assert_eq!(start(), other.join().unwrap());
            } else {
                let other = thread::spawn(start);
                assert_eq!(join(), other.join().unwrap());
            }
        });
    }
}

#[test]
fn a_job_at_the_cap_runs_when_a_thread_beyond_the_cap_ends_its_work() {
    large_model(|| {
        let pool = pool(1).build();
        pool.start_within_cap(|| ()).unwrap();
        pool.start(|| ()).unwrap();
        signalling_job(&pool).wait();
        pool
    });
}

#[test]
fn a_routine_within_the_cap_runs_though_it_races_with_the_end_of_a_job_and_with_close() {
    model(|| {
        let (pool, memory) = (pool(1).build(), Plain::new());
        let written = memory.clone();
        drop(pool.spawn(|| ()));
        pool.start_within_cap(move || _ = written.bump()).unwrap();
        assert!(pool.join(None) && memory.get() == 1);
    });
}

#[test]
fn a_job_that_follows_an_awaited_one_runs_though_the_pool_closes_at_once() {
    model(|| {
        let pool = pool(1).build();
        block_on(pool.spawn(|| ())).unwrap();
        let job = pool.spawn(|| ());
        drop(pool);
        block_on(job).unwrap();
    });
}

#[test]
fn close_finds_a_thread_that_is_going_to_sleep_or_retiring() {
    for keep_alive in [Duration::MAX, Duration::ZERO] {
        model(move || {
            let pool = pool(1).keep_alive(keep_alive).build();
            signalling_job(&pool).wait();
            assert!(pool.join(None));
            assert_eq!(pool.threads(), 0);
        });
    }
}

/// Loom cannot see into the `SegQueue`, so only the counts order an item's push before its pop.
#[test]
fn each_item_of_the_queue_is_popped_once_with_what_was_written_before_its_push() {
    model(|| {
        let queue = Arc::new(PriorityQueue::<Plain>::new());
        let pop = |queue: &PriorityQueue<Plain>| queue.pop().map(|item| assert_eq!(item.bump(), 2));
        let poppers = [(); 2].map(|()| {
            let queue = Arc::clone(&queue);
            thread::spawn(move || pop(&queue))
        });
        for item in [Plain::new(), Plain::new()] {
            item.bump();
            queue.push(Default::default(), item);
        }
        let popped = poppers.into_iter().filter_map(|popper| popper.join().unwrap()).count();
        assert_eq!(queue.len(), 2 - popped);
        assert_eq!(std::iter::from_fn(|| pop(&queue)).count(), 2 - popped);
    });
}
