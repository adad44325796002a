//! Async channels, locks and cancellation for any executor.

pub mod broadcast;
pub mod mpsc;
pub mod oneshot;
pub mod watch;

#[cfg(all(test, rt_loom))]
mod models;
