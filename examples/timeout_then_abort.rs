//! Stopping a task that takes too long. A timeout only stops the waiting: to stop the task, keep
//! its handle, abort it, and join it.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

struct Connection;

impl Drop for Connection {
    fn drop(&mut self) {
        println!("task: connection closed");
    }
}

#[tokio::main]
async fn main() {
    let (opened, is_open) = oneshot::channel();
    let mut handle = tokio::spawn(async move {
        let _connection = Connection;
        println!("task: connection open");
        opened.send(()).unwrap();
        sleep(Duration::from_secs(3600)).await;
    });
    is_open.await.unwrap();

    // Passed by value, the handle would be dropped, and the task would run on out of reach.
    if timeout(Duration::from_millis(20), &mut handle).await.is_err() {
        println!("main: timed out, task finished: {}", handle.is_finished());
        handle.abort();
        // Once the handle resolves, the task's destructors have run.
        let error = handle.await.unwrap_err();
        println!("main: joined, cancelled: {}", error.is_cancelled());
    }
}
