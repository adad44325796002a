//! Locks, semaphores, signals, cells, tokens and trackers. An operation is one acquisition, one
//! wake-up, or one token or cell from its making to its drop.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use harness::Row;
use tokio::sync::{Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce};
use tokio::task::{spawn, spawn_blocking, yield_now};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::runtime::repeat;

harness::subject!(rows);

/// Operations in a round, which is enough to hide the cost of starting its tasks.
const ROUND: u64 = 4096;

fn rows() -> Vec<Row> {
    let mut rows = vec![
        row("mutex_free", ROUND, mutex_free),
        row("mutex_contended", 16, mutex_contended),
        row("semaphore", 32, |tasks| semaphore(tasks, 4)),
        Row::new("smol/mutex_free", repeat(ROUND, mutex_free))
            .versus(repeat(ROUND, smol_mutex_free))
            .at_least(2.0),
    ];
    let extras = [
        row("mutex_contended_2", 2, mutex_contended),
        row("mutex_held_across_yield", 16, mutex_held_across_yield),
        row("mutex_held_across_yield_1000", 1000, mutex_held_across_yield),
        row("mutex_blocking_free", 1, mutex_blocking),
        row("mutex_blocking_contended", 4, mutex_blocking),
        row("mutex_owned", ROUND, mutex_owned),
        row("semaphore_free", ROUND, semaphore_free),
        row("semaphore_1000", 1000, |tasks| semaphore(tasks, 100)),
        row("rwlock_read", 8, |tasks| rwlock(tasks, u64::MAX)),
        row("rwlock_mixed", 8, |tasks| rwlock(tasks, 10)),
        row("notify_one", ROUND, notify_one),
        row("notify_waiters", 100, notify_waiters),
        row("barrier", 8, barrier),
        row("once_cell", ROUND, once_cell),
        row("set_once", ROUND, set_once),
        row("token_child", ROUND, token_child),
        row("token_cancel", 1000, token_cancel),
        row("token_run_until", 8, token_run_until),
        row("tracker_token", ROUND, tracker_token),
        row("tracker_spawn", 500, tracker_spawn),
    ];
    rows.extend(extras.map(Row::extra));
    rows
}

fn row<F>(name: &str, size: u64, round: fn(u64) -> F) -> Row
where
    F: Future<Output = u64> + Send + 'static,
{
    Row::new(format!("sync/{name}"), repeat(size, round))
}

/// Runs `task(shared, steps)` in each of `tasks` tasks, and returns all their steps.
async fn together<T, F>(tasks: u64, shared: &Arc<T>, task: impl Fn(Arc<T>, u64) -> F) -> u64
where
    F: Future<Output = ()> + Send + 'static,
{
    let steps = (ROUND / tasks).max(32);
    let handles: Vec<_> = (0..tasks).map(|_| spawn(task(shared.clone(), steps))).collect();
    for handle in handles {
        handle.await.unwrap();
    }
    tasks * steps
}

async fn mutex_free(steps: u64) -> u64 {
    let mutex = Mutex::new(0);
    for _ in 0..steps {
        *black_box(&mutex).lock().await += 1;
    }
    assert_eq!(mutex.into_inner(), steps);
    steps
}

async fn smol_mutex_free(steps: u64) -> u64 {
    let mutex = smol::lock::Mutex::new(0);
    for _ in 0..steps {
        *black_box(&mutex).lock().await += 1;
    }
    assert_eq!(mutex.into_inner(), steps);
    steps
}

async fn mutex_owned(steps: u64) -> u64 {
    let mutex = Arc::new(Mutex::new(0));
    for _ in 0..steps {
        *mutex.clone().lock_owned().await += 1;
    }
    assert_eq!(*mutex.lock().await, steps);
    steps
}

/// Each holder yields, so every other task is in line.
async fn mutex_held_across_yield(tasks: u64) -> u64 {
    contend::<true>(tasks).await
}

/// Nobody awaits while it holds the lock. A line forms once a task runs out of budget, and stays.
async fn mutex_contended(tasks: u64) -> u64 {
    contend::<false>(tasks).await
}

async fn contend<const YIELD: bool>(tasks: u64) -> u64 {
    let mutex = Arc::new(Mutex::new(0));
    let steps = together(tasks, &mutex, |mutex, steps| async move {
        for _ in 0..steps {
            let mut count = mutex.lock().await;
            let before = *count;
            if YIELD {
                yield_now().await;
            }
            *count = before + 1;
        }
    })
    .await;
    assert_eq!(*mutex.lock().await, steps);
    steps
}

async fn mutex_blocking(threads: u64) -> u64 {
    let mutex = Arc::new(Mutex::new(0));
    let steps = together(threads, &mutex, |mutex, steps| async move {
        let job = move || (0..steps).for_each(|_| *mutex.blocking_lock() += 1);
        spawn_blocking(job).await.unwrap();
    })
    .await;
    assert_eq!(*mutex.lock().await, steps);
    steps
}

async fn semaphore(tasks: u64, permits: usize) -> u64 {
    let semaphore = Arc::new(Semaphore::new(permits));
    let steps = together(tasks, &semaphore, |semaphore, steps| async move {
        for _ in 0..steps {
            let _permit = semaphore.acquire().await.unwrap();
            yield_now().await;
        }
    })
    .await;
    assert_eq!(semaphore.available_permits(), permits);
    steps
}

async fn semaphore_free(steps: u64) -> u64 {
    let semaphore = Semaphore::new(8);
    for _ in 0..steps {
        drop(black_box(&semaphore).acquire_many(3).await.unwrap());
    }
    assert_eq!(semaphore.available_permits(), 8);
    steps
}

/// One step in each `period` is a write.
async fn rwlock(tasks: u64, period: u64) -> u64 {
    let lock = Arc::new(RwLock::new(0));
    let steps = together(tasks, &lock, |lock, steps| async move {
        let mut written = 0;
        for step in 1..=steps {
            if step % period == 0 {
                *lock.write().await += 1;
                written += 1;
            } else {
                assert!(*lock.read().await >= written);
            }
        }
    })
    .await;
    assert_eq!(*lock.read().await, steps / tasks / period * tasks);
    steps
}

/// Two tasks wake each other in turn.
async fn notify_one(steps: u64) -> u64 {
    let ours = Arc::new((Notify::new(), Notify::new(), AtomicU64::new(0)));
    let theirs = ours.clone();
    let other = spawn(async move {
        for step in 0..steps {
            theirs.0.notified().await;
            theirs.2.store(step + 1, Relaxed);
            theirs.1.notify_one();
        }
    });
    for step in 0..steps {
        ours.0.notify_one();
        ours.1.notified().await;
        assert_eq!(ours.2.load(Relaxed), step + 1);
    }
    other.await.unwrap();
    2 * steps
}

/// The last task to arrive wakes all the others.
async fn notify_waiters(tasks: u64) -> u64 {
    let shared = Arc::new((Notify::new(), AtomicU64::new(0)));
    together(tasks, &shared, |shared, steps| async move {
        let (notify, arrivals) = &*shared;
        for step in 1..=steps {
            let released = notify.notified();
            if arrivals.fetch_add(1, std::sync::atomic::Ordering::AcqRel) + 1 == step * tasks {
                notify.notify_waiters();
            }
            released.await;
            assert!(arrivals.load(Relaxed) >= step * tasks);
        }
    })
    .await
}

async fn barrier(tasks: u64) -> u64 {
    let shared = Arc::new((Barrier::new(tasks as usize), AtomicU64::new(0)));
    let steps = together(tasks, &shared, |shared, steps| async move {
        for _ in 0..steps {
            if shared.0.wait().await.is_leader() {
                shared.1.fetch_add(tasks, Relaxed);
            }
        }
    })
    .await;
    assert_eq!(shared.1.load(Relaxed), steps);
    steps
}

async fn once_cell(cells: u64) -> u64 {
    for i in 0..cells {
        let cell = OnceCell::new();
        for attempt in 0..4 {
            assert_eq!(*black_box(&cell).get_or_init(|| async { i + attempt }).await, i);
        }
    }
    cells
}

async fn set_once(cells: u64) -> u64 {
    for i in 0..cells {
        let cell = SetOnce::new();
        let cell = black_box(&cell);
        let (value, set) = futures::future::join(cell.wait(), async { cell.set(i) }).await;
        assert_eq!((*value, set), (i, Ok(())));
    }
    cells
}

async fn token_child(children: u64) -> u64 {
    let parent = CancellationToken::new();
    for _ in 0..children {
        assert!(!parent.child_token().is_cancelled());
    }
    children
}

async fn token_cancel(children: u64) -> u64 {
    let parent = CancellationToken::new();
    let tokens: Vec<_> = (0..children).map(|_| parent.child_token()).collect();
    parent.cancel();
    assert!(tokens.iter().all(CancellationToken::is_cancelled));
    children
}

/// Tasks that share a token guard each of their waits with it.
async fn token_run_until(tasks: u64) -> u64 {
    together(tasks, &Arc::new(CancellationToken::new()), |token, steps| async move {
        for _ in 0..steps {
            token.run_until_cancelled(yield_now()).await.unwrap();
        }
    })
    .await
}

async fn tracker_token(tokens: u64) -> u64 {
    let tracker = TaskTracker::new();
    let _first = tracker.token();
    for _ in 0..tokens {
        assert_eq!(tracker.token().task_tracker().len(), 2);
    }
    tokens
}

async fn tracker_spawn(tasks: u64) -> u64 {
    let (tracker, done) = (TaskTracker::new(), Arc::new(AtomicU64::new(0)));
    for _ in 0..tasks {
        let done = done.clone();
        tracker.spawn(async move { done.fetch_add(1, Relaxed) });
    }
    tracker.close();
    tracker.wait().await;
    assert_eq!(done.load(Relaxed), tasks);
    tasks
}
