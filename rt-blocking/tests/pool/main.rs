//! The pool alone, under an executor that is not ours.
#![cfg(not(rt_loom))]

mod closing;
mod jobs;
mod threads;

use std::sync::mpsc;
use std::time::Duration;

use rt_blocking::{JoinHandle, Pool};

/// Only bounds a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Occupies one thread, until the sender is dropped.
fn occupy(pool: &Pool) -> (mpsc::Sender<()>, JoinHandle<()>) {
    let (release, released) = mpsc::channel();
    let (start, started) = mpsc::channel();
    let job = pool.spawn(move || {
        start.send(()).unwrap();
        _ = released.recv();
    });
    started.recv_timeout(PATIENCE).unwrap();
    (release, job)
}

/// Panics when it is dropped.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        std::panic::resume_unwind(Box::new("planted"));
    }
}
