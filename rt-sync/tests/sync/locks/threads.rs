//! Real threads, some blocking and some under `futures::executor`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use ::futures::FutureExt;
use ::futures::executor::block_on;
use rt_sync::*;

const THREADS: usize = 4;
const ROUNDS: usize = 2000;

/// Runs `step(thread, round)` for every round on each thread.
fn on_threads(step: impl Fn(usize, usize) + Sync) {
    thread::scope(|scope| {
        for thread in 0..THREADS {
            let step = &step;
            scope.spawn(move || (0..ROUNDS).for_each(|round| step(thread, round)));
        }
    });
}

#[test]
fn no_update_under_a_mutex_is_lost() {
    let mutex = Mutex::new(0);
    on_threads(|thread, _| {
        mutex.lock().now_or_never();
        *if thread % 2 == 0 { mutex.blocking_lock() } else { block_on(mutex.lock()) } += 1;
    });
    assert_eq!(mutex.into_inner(), THREADS * ROUNDS);
}

#[test]
fn readers_see_no_half_of_a_write() {
    let lock = RwLock::new([0; 16]);
    on_threads(|thread, round| {
        lock.write().now_or_never();
        let values = if (thread + round) % 4 == 0 {
            let mut values = block_on(lock.write());
            values.iter_mut().for_each(|value| *value += 1);
            values.downgrade()
        } else {
            lock.blocking_read()
        };
        assert_eq!(*values, [values[0]; 16]);
    });
    assert_eq!(lock.into_inner()[0], THREADS * ROUNDS / 4);
}

#[test]
fn no_more_permits_are_out_than_exist() {
    let (semaphore, out) = (Semaphore::new(3), AtomicUsize::new(0));
    on_threads(|thread, round| {
        let n = (thread + round) % 3 + 1;
        semaphore.acquire_many(3).now_or_never();
        let _permit = semaphore.blocking_acquire_many(n as u32).unwrap();
        assert!(out.fetch_add(n, SeqCst) + n <= 3);
        out.fetch_sub(n, SeqCst);
    });
    assert_eq!(semaphore.available_permits(), 3);
}

#[test]
fn a_barrier_keeps_threads_in_step() {
    let (barrier, leaders) = (Barrier::new(THREADS), AtomicUsize::new(0));
    on_threads(|_, round| {
        if round % 10 == 0 {
            let leads = block_on(barrier.wait()).is_leader();
            leaders.fetch_add(leads.into(), SeqCst);
            block_on(barrier.wait());
            assert_eq!(leaders.load(SeqCst), round / 10 + 1);
        }
    });
}

#[test]
fn a_notification_goes_round_without_being_lost_or_doubled() {
    let (notify, holders) = (Notify::new(), AtomicUsize::new(0));
    notify.notify_one();
    on_threads(|thread, _| {
        if thread > 0 || notify.notified().now_or_never().is_none() {
            block_on(notify.notified());
        }
        assert_eq!(holders.fetch_add(1, SeqCst), 0);
        holders.fetch_sub(1, SeqCst);
        notify.notify_one();
    });
}

#[test]
fn all_threads_agree_on_each_cell() {
    let cells: Vec<_> = (0..ROUNDS).map(|_| (OnceCell::new(), SetOnce::new())).collect();
    on_threads(|thread, round| {
        let (cell, winner) = &cells[round];
        let value =
            block_on(cell.get_or_init(async || winner.set(thread).map(|()| thread).unwrap()));
        assert_eq!(block_on(winner.wait()), value);
    });
}

#[test]
fn a_tree_that_changes_on_every_thread_is_cancelled_whole() {
    let root = CancellationToken::new();
    let pool = [(); 8].map(|()| std::sync::Mutex::new(root.child_token()));
    on_threads(|thread, round| {
        let child = pool[(thread * 3 + round * 5) % 8].lock().unwrap().child_token();
        let old = std::mem::replace(&mut *pool[round % 8].lock().unwrap(), child);
        if (thread, round) == (0, ROUNDS - 100) {
            root.cancel();
            assert!(old.is_cancelled());
        }
    });
    assert!(pool.iter().all(|token| token.lock().unwrap().is_cancelled()));
}

#[test]
fn a_wait_outlasts_the_task_of_the_thread_that_began_it() {
    let tracker = TaskTracker::new();
    tracker.close();
    on_threads(|_, _| {
        let task = tracker.token();
        assert!(tracker.wait().now_or_never().is_none());
        let wait = tracker.wait();
        drop(task);
        block_on(wait);
    });
    assert!(tracker.is_empty());
}
