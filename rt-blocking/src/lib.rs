#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// The layers, lowest first. A module uses only its own layer and those before it, with no cycle.

// 1. Parts that know nothing of each other.
mod config;
mod job_count;
mod queue;
mod search;
mod threads;

// 2. The protocols that join them: submitting, a thread's loop, and closing.
mod shared;

// 3. The public API.
mod builder;
mod pool;

#[cfg(all(test, rt_loom))]
mod models;

pub use builder::Builder;
pub use pool::Pool;
pub use rt_task::{AbortHandle, JoinError, JoinHandle};
