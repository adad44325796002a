//! The one way in which the crates start a lasting thread, so that a library which must keep out of its
//! host's way can set up every one, even those that serve the whole process.

#![forbid(unsafe_code)]

use std::io;
use std::sync::OnceLock;
use std::thread::{Builder, JoinHandle};

/// Does the work of [`Builder::spawn`].
pub type Spawner = fn(Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>>;

static SPAWNER: OnceLock<Spawner> = OnceLock::new();

/// Has `spawner` start every later thread. Only the first call counts.
pub fn set(spawner: Spawner) {
    SPAWNER.get_or_init(|| spawner);
}

/// Starts a thread.
///
/// # Errors
/// If the OS refuses it.
pub fn spawn_thread(
    builder: Builder,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    SPAWNER.get().copied().unwrap_or(Builder::spawn)(builder, Box::new(run))
}
