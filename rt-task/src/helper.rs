//! Threads that serve the whole process and belong to no runtime, such as the one that relays signals.

#![forbid(unsafe_code)]

use std::io;
use std::sync::OnceLock;
use std::thread::{Builder, JoinHandle};

/// Does the work of [`Builder::spawn`].
pub type Spawner = fn(Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>>;

static SPAWNER: OnceLock<Spawner> = OnceLock::new();

/// Has `spawner` start every later helper, for a library whose threads must keep out of its host's
/// way. Only the first call counts.
pub fn set_spawner(spawner: Spawner) {
    SPAWNER.get_or_init(|| spawner);
}

/// Starts a helper.
///
/// # Errors
/// If the OS refuses the thread.
pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let spawner = SPAWNER.get().copied().unwrap_or(Builder::spawn);
    spawner(Builder::new().name(name.into()), Box::new(run))
}
