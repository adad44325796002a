#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod builder;
mod jobs;
#[cfg(all(test, rt_loom))]
mod models;
mod pool;
mod queue;
mod roster;
mod search;
mod shared;

pub use builder::Builder;
pub use pool::Pool;
pub use rt_task::{AbortHandle, JoinError, JoinHandle};
