//! Channels with many receivers.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use harness::{Row, Run};
use tokio::spawn;
use tokio::sync::{broadcast, watch};

use crate::channels::drain;
use crate::runtime::{in_task, join, sum_below};

harness::subject!(|| {
    let rows = [
        Row::new("sync/broadcast_create", broadcast_create),
        Row::new("sync/watch_create", watch_create),
        Row::new("sync/broadcast_1", |run| fan_out(run, 1, 64)),
        Row::new("sync/broadcast_100", |run| fan_out(run, 100, 64)),
        Row::new("sync/broadcast_100_in_step", |run| fan_out(run, 100, 1)),
        Row::new("sync/broadcast_lagging", broadcast_lagging),
        Row::new("sync/watch_1", |run| watchers(run, 1)),
        Row::new("sync/watch_100", |run| watchers(run, 100)),
        Row::new("sync/watch_send_borrow", watch_send_borrow),
    ];
    rows.map(Row::extra).into()
});

/// The sender yields after each `burst`. The cost is per message and receiver.
fn fan_out(run: Run, receivers: u64, burst: u64) -> f64 {
    let messages = run.size(40_000 / receivers);
    let round = move || async move {
        let tx = broadcast::Sender::new(messages as usize);
        let follow = |mut rx: broadcast::Receiver<u64>| async move {
            drain!(rx.recv().await.ok(), 1, messages)
        };
        let followers = join((0..receivers).map(|_| spawn(follow(tx.subscribe()))).collect());
        for n in 0..messages {
            tx.send(n).unwrap();
            if n % burst == 0 {
                tokio::task::yield_now().await;
            }
        }
        drop(tx);
        followers.await
    };
    in_task(run, run.wall(round))
}

/// A channel's whole life, for one message.
fn broadcast_create(run: Run) -> f64 {
    let capacity = run.size(64) as usize;
    let round = move || async move {
        let (tx, mut rx) = black_box(broadcast::channel(capacity));
        tx.send(1).unwrap();
        rx.recv().await.unwrap()
    };
    in_task(run, run.wall(round))
}

/// A channel's whole life, for one change.
fn watch_create(run: Run) -> f64 {
    let round = || async {
        let (tx, mut rx) = black_box(watch::channel(0));
        tx.send(1).unwrap();
        rx.changed().await.unwrap();
        *rx.borrow()
    };
    in_task(run, run.wall(round))
}

/// Every send evicts a message.
fn broadcast_lagging(run: Run) -> f64 {
    let messages = run.size(10_000);
    let round = move || async move {
        let (tx, mut rx) = broadcast::channel(16);
        (0..messages).for_each(|n| assert_eq!(tx.send(n).unwrap(), 1));
        assert_eq!(rx.recv().await, Err(broadcast::error::RecvError::Lagged(messages - 16)));
        messages
    };
    in_task(run, run.wall(round))
}

/// Every watcher sees every value, and the last to do so says that the next may come.
fn watchers(run: Run, watchers: u64) -> f64 {
    let values = run.size(10_000 / watchers);
    let round = move || async move {
        let ((tx, rx), (seen, mut all_seen)) = (watch::channel(0), watch::channel(0));
        let sightings = Arc::new(AtomicU64::new(0));
        let follow = |mut rx: watch::Receiver<u64>| {
            let (seen, sightings) = (seen.clone(), sightings.clone());
            async move {
                while rx.changed().await.is_ok() {
                    let value = *rx.borrow_and_update();
                    if sightings.fetch_add(1, Relaxed) + 1 == value * watchers {
                        seen.send(value).unwrap();
                    }
                }
                values
            }
        };
        let followers =
            join(std::iter::repeat_n(rx, watchers as usize).map(follow).map(spawn).collect());
        for value in 1..=values {
            tx.send(value).unwrap();
            all_seen.wait_for(|&seen| seen == value).await.unwrap();
        }
        drop(tx);
        followers.await
    };
    in_task(run, run.wall(round))
}

fn watch_send_borrow(run: Run) -> f64 {
    let values = run.size(10_000);
    let round = move || async move {
        let (tx, mut rx) = watch::channel(0);
        for value in 0..values {
            tx.send(value).unwrap();
            assert_eq!(*rx.borrow_and_update(), value);
        }
        values
    };
    in_task(run, run.wall(round))
}
