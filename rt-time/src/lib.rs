#![doc = include_str!("../README.md")]

mod clock;
pub mod error;
mod instant;
mod interval;
#[cfg(all(test, rt_loom))]
mod models;
mod monotonic;
mod orphans;
mod pause;
mod service;
mod sleep;
mod timeout;
mod timer;
mod wheel;

pub use std::time::Duration;

pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub use pause::{advance, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
