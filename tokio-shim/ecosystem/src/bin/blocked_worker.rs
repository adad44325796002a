//! An axum service that keeps answering while one of its handlers blocks a worker.
//!
//! ```sh
//! cargo run --bin blocked_worker 127.0.0.1:3000
//! curl 127.0.0.1:3000/block/10000 &   # holds a worker's thread for ten seconds
//! curl 127.0.0.1:3000/blocked         # answers at once: 1
//! curl 127.0.0.1:3000/release         # ends the block early
//! ```
//!
//! Nothing here is particular to rt, and the benchmarks build this file against Tokio too.

#[path = "../listen.rs"]
mod listen;

use std::io;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;

/// Stands for whatever blocks by mistake: a synchronous client, a contended lock, a long loop.
#[derive(Default)]
struct Trap {
    caught: Mutex<usize>,
    opened: Condvar,
}

async fn block(State(trap): State<Arc<Trap>>, Path(millis): Path<u64>) -> &'static str {
    let mut caught = trap.caught.lock().unwrap();
    *caught += 1;
    let (mut caught, wait) =
        trap.opened.wait_timeout(caught, Duration::from_millis(millis)).unwrap();
    *caught -= 1;
    if wait.timed_out() { "timed out\n" } else { "released\n" }
}

async fn blocked(State(trap): State<Arc<Trap>>) -> String {
    format!("{}\n", trap.caught.lock().unwrap())
}

async fn release(State(trap): State<Arc<Trap>>) {
    trap.opened.notify_all();
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let routes = Router::new()
        .route("/", get("hello\n"))
        .route("/block/{millis}", get(block))
        .route("/blocked", get(blocked))
        .route("/release", get(release))
        .with_state(Arc::default());
    listen::serve(routes).await
}
