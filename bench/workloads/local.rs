//! Tasks that are not `Send`, in a `LocalSet`. An operation is one task, yield, message or set.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use harness::{Row, Run};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, LocalSet, spawn, spawn_local, yield_now};
use tokio::time::timeout;

use crate::runtime::{in_block_on, join};

harness::subject!(|| vec![
    Row::new("local/one_at_a_time", |run| in_set(run, 500, one_at_a_time)),
    Row::new("local/yield", |run| in_set(run, 64, yielding)),
    Row::new("local/join_set", |run| in_set(run, 500, join_set)),
    Row::new("local/ping_pong", |run| in_set(run, 1000, |trips| ping_pong(trips, true))),
    Row::new("local/ping_pong_with_worker", |run| in_set(run, 200, |n| ping_pong(n, false))),
    Row::new("local/short_lived_sets", |run| {
        in_block_on(run, run.wall(async || LocalSet::new().run_until(one_at_a_time(1)).await))
    }),
]);

fn in_set(run: Run, size: u64, round: impl AsyncFn(u64) -> u64) -> f64 {
    let size = run.size(size);
    in_block_on(run, async { LocalSet::new().run_until(run.wall(|| round(size))).await })
}

async fn one_at_a_time(tasks: u64) -> u64 {
    for i in 0..tasks {
        assert_eq!(*spawn_local(async move { Rc::new(i) }).await.unwrap(), i);
    }
    tasks
}

async fn yielding(tasks: u64) -> u64 {
    let count = Rc::new(Cell::new(0));
    let task = |count: Rc<Cell<u64>>| async move {
        for _ in 0..100 {
            yield_now().await;
            count.set(count.get() + 1);
        }
        100
    };
    let yields = join((0..tasks).map(|_| spawn_local(task(count.clone()))).collect()).await;
    assert_eq!(count.get(), yields);
    yields
}

async fn join_set(tasks: u64) -> u64 {
    let mut set = JoinSet::new();
    (0..tasks).for_each(|_| _ = set.spawn_local(async { 1 }));
    assert_eq!(set.join_all().await.into_iter().sum::<u64>(), tasks);
    tasks
}

/// A local task asks another, or one on the runtime, with a timeout.
async fn ping_pong(trips: u64, both_local: bool) -> u64 {
    let ((ask, mut asked), (answer, mut answered)) = (mpsc::channel(1), mpsc::channel(1));
    let server = async move {
        while let Some(n) = asked.recv().await {
            answer.send(n).await.unwrap();
        }
    };
    drop(if both_local { spawn_local(server) } else { spawn(server) });
    let client = async move {
        for n in 0..trips {
            ask.send(n).await.unwrap();
            assert_eq!(timeout(Duration::from_secs(10), answered.recv()).await, Ok(Some(n)));
        }
        trips
    };
    spawn_local(client).await.unwrap()
}
