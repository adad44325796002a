//! Spawning, joining, yielding and aborting. An operation is one task, or one yield.

use std::future::pending;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::FutureExt;
use futures::channel::oneshot;
use harness::{Row, Run};
use tokio::task::{JoinHandle, JoinSet, LocalSet, spawn, spawn_local, yield_now};

use crate::runtime::{in_block_on, in_thread, repeat, sum_below};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let mut rows = vec![
        row("batch", 500, plain_batch),
        row("one_at_a_time", 500, one_at_a_time),
        Row::new("tasks/from_outside", |run| in_block_on(run, meter(run, 500, plain_batch))),
        row("tree", 4096, tree),
        row("yield", 64, yielding),
        row("abort", 500, |tasks| abort(tasks, false)),
        row("join_set", 64, join_set),
    ];
    let batches = [10, 100, 10_000, 100_000].map(|n| row(&format!("batch_{n}"), n, plain_batch));
    let extras = [
        row("tree_of_100000", 50_000, tree),
        row("yield_alone", 1, yielding),
        row("yield_1000", 1000, yielding),
        row("abort_waiting", 500, |tasks| abort(tasks, true)),
        row("join_set_2", 2, join_set),
        row("join_set_2000", 2000, join_set),
        row("detached", 500, detached),
        row("future_1k", 500, large_futures::<1024>),
        row("future_16k", 500, large_futures::<16384>),
        row("future_4k_nested", 500, nested_futures),
        row("future_128k", 50, large_futures::<131_072>),
        row("future_boxed", 500, |tasks| batch(tasks, |i| spawn(async move { i }.boxed()))),
        row("output_4k", 500, large_outputs),
        row("mixed_sizes", 500, mixed_sizes),
        row("panic", 100, panics),
        row("join_set_dropped", 500, join_set_dropped),
        Row::new("tasks/one_at_a_time_from_block_on", |run| {
            in_block_on(run, meter(run, 50, one_at_a_time))
        }),
        Row::new("tasks/from_thread", |run| {
            in_thread(run, move |handle| {
                meter(run, 500, move |tasks| {
                    let handle = handle.clone();
                    batch(tasks, move |i| handle.spawn(async move { i }))
                })
            })
        }),
        Row::new("tasks/spawn_local", |run| {
            let local = meter(run, 500, |tasks| batch(tasks, |i| spawn_local(async move { i })));
            in_block_on(run, async { LocalSet::new().run_until(local).await })
        }),
    ];
    rows.extend(batches.into_iter().chain(extras).map(Row::extra));
    rows
}

/// A row that repeats `round(size)` inside a task.
fn row<F>(name: &str, size: u64, round: impl Fn(u64) -> F + Copy + Send + 'static) -> Row
where
    F: Future<Output = u64> + Send + 'static,
{
    Row::new(format!("tasks/{name}"), repeat(size, round))
}

async fn meter<F: Future<Output = u64>>(run: Run, size: u64, round: impl Fn(u64) -> F) -> f64 {
    let size = run.size(size);
    run.wall(move || round(size)).await
}

/// Starts all the tasks, then joins them in order. Each must return its number.
async fn batch(tasks: u64, start: impl Fn(u64) -> JoinHandle<u64>) -> u64 {
    let handles: Vec<_> = (0..tasks).map(start).collect();
    for (i, handle) in (0..).zip(handles) {
        assert_eq!(handle.await.unwrap(), i);
    }
    tasks
}

pub async fn plain_batch(tasks: u64) -> u64 {
    batch(tasks, |i| spawn(async move { i })).await
}

fn ballasted<const BYTES: usize>(i: u64) -> JoinHandle<u64> {
    let ballast = [1u8; BYTES];
    spawn(async move { i * u64::from(black_box(&ballast)[BYTES - 1]) })
}

async fn large_futures<const BYTES: usize>(tasks: u64) -> u64 {
    batch(tasks, ballasted::<BYTES>).await
}

/// A handler whose state is large only after its first wait, as a real one's is.
async fn nested_futures(tasks: u64) -> u64 {
    async fn handle(i: u64) -> u64 {
        let mut buffer = [0u8; 4096];
        black_box(&mut buffer);
        yield_now().await;
        i + u64::from(black_box(&buffer)[0])
    }
    batch(tasks, |i| spawn(async move { handle(i).await })).await
}

async fn large_outputs(tasks: u64) -> u64 {
    for (i, task) in (0..).zip(Vec::from_iter((0..tasks).map(|i| spawn(async move { [i; 512] })))) {
        assert_eq!(black_box(task.await.unwrap())[511], i);
    }
    tasks
}

async fn mixed_sizes(tasks: u64) -> u64 {
    let start = |i| match i % 5 {
        0 => ballasted::<40>(i),
        1 => ballasted::<200>(i),
        2 => ballasted::<700>(i),
        3 => ballasted::<2500>(i),
        _ => ballasted::<9000>(i),
    };
    batch(tasks, start).await
}

/// `resume_unwind` prints nothing.
async fn panics(tasks: u64) -> u64 {
    for _ in 0..tasks {
        let task = spawn(async { std::panic::resume_unwind(Box::new(())) });
        assert!(task.await.is_err_and(|error| error.is_panic()));
    }
    tasks
}

/// The first result wins, and the rest are aborted.
async fn join_set_dropped(tasks: u64) -> u64 {
    let mut set = JoinSet::from_iter((1..tasks).map(|_| pending()));
    set.spawn(async move { tasks });
    let first = set.join_next().await.unwrap().unwrap();
    set.shutdown().await;
    first
}

pub async fn one_at_a_time(tasks: u64) -> u64 {
    for i in 0..tasks {
        assert_eq!(spawn(async move { i }).await.unwrap(), i);
    }
    tasks
}

/// Each task spawns two and joins them, down to the leaves.
async fn tree(leaves: u64) -> u64 {
    fn sum(from: u64, to: u64) -> JoinHandle<u64> {
        spawn(async move {
            if to - from == 1 {
                return from;
            }
            let middle = from.midpoint(to);
            let (left, right) = (sum(from, middle), sum(middle, to));
            left.await.unwrap() + right.await.unwrap()
        })
    }
    assert_eq!(sum(0, leaves).await.unwrap(), sum_below(leaves));
    2 * leaves - 1
}

pub async fn yielding(tasks: u64) -> u64 {
    let yields = (20_000 / tasks).max(100);
    let start = |i| {
        spawn(async move {
            for _ in 0..yields {
                yield_now().await;
            }
            i
        })
    };
    batch(tasks, start).await * yields
}

/// Spawns tasks that never end, aborts them all and joins them. With `settle`, it first lets them
/// run as far as their wait.
async fn abort(tasks: u64, settle: bool) -> u64 {
    let handles: Vec<_> = (0..tasks).map(|_| spawn(pending::<()>())).collect();
    if settle {
        spawn(yield_now()).await.unwrap();
    }
    handles.iter().for_each(JoinHandle::abort);
    for handle in handles {
        assert!(handle.await.unwrap_err().is_cancelled());
    }
    tasks
}

/// Keeps `window` tasks in flight, starting one as each ends.
async fn join_set(window: u64) -> u64 {
    let tasks = (window * 8).max(2000);
    let (mut set, mut sum) = (JoinSet::new(), 0);
    for i in 0..tasks {
        if i >= window {
            sum += set.join_next().await.unwrap().unwrap();
        }
        set.spawn(async move { i });
    }
    while let Some(result) = set.join_next().await {
        sum += result.unwrap();
    }
    assert_eq!(sum, sum_below(tasks));
    tasks
}

/// Drops each handle at once. The last task to let go of the sender ends the wait.
async fn detached(tasks: u64) -> u64 {
    static SUM: AtomicU64 = AtomicU64::new(0);
    let (sender, all_ended) = oneshot::channel::<()>();
    for (i, sender) in (0..).zip(std::iter::repeat_n(Arc::new(sender), tasks as usize)) {
        spawn(async move {
            SUM.fetch_add(i, Relaxed);
            drop(sender);
        });
    }
    all_ended.await.unwrap_err();
    assert_eq!(SUM.swap(0, Relaxed), sum_below(tasks));
    tasks
}
