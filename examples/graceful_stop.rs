//! A graceful stop: a token tells the workers to finish, and a tracker waits until they have.
//!
//! Tokio keeps these two types in tokio-util. Here they are part of the runtime.

use std::time::Duration;

use tokio::sync::CancellationToken;
use tokio::task::TaskTracker;
use tokio::time::{interval, sleep};

async fn worker(id: u32, stop: CancellationToken) {
    let mut ticks = interval(Duration::from_millis(5));
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            _ = ticks.tick() => {}
        }
    }
    // Unlike an aborted task, one that is asked to stop can await while it cleans up.
    sleep(Duration::from_millis(5)).await;
    println!("worker {id}: cleaned up");
}

#[tokio::main]
async fn main() {
    let stop = CancellationToken::new();
    let tracker = TaskTracker::new();
    for id in 1..=3 {
        tracker.spawn(worker(id, stop.clone()));
    }
    // `wait` ends once the tracker is both closed and empty.
    tracker.close();

    sleep(Duration::from_millis(20)).await;
    println!("main: stopping {} workers", tracker.len());
    stop.cancel();
    tracker.wait().await;
    println!("main: {} workers left", tracker.len());
}
