#![doc = include_str!("../README.md")]

// The layers, lowest first. A module uses only its own layer and those before it, with no cycle.

// 1. Telling the time.
mod clock;
mod monotonic;

// 2. The timer wheel, which knows of no runtime and has all the unsafe code.
mod wheel;

// 3. Who fires a wheel: a runtime's workers, or one thread once the runtime has ended.
mod orphans;
mod service;

// 4. The deadline inside every public future.
mod timer;

// 5. The public API.
pub mod error;
mod instant;
mod interval;
mod pause;
mod sleep;
mod timeout;

#[cfg(all(test, rt_loom))]
mod models;

pub use std::time::Duration;

pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub use pause::{advance, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
