//! `time`.
//!
//! Tokio rounds deadlines up to a millisecond and rt does not, so times are compared in units that
//! the rounding cannot reach.

mod instant;
mod interval;
mod paused;
#[allow(dead_code, reason = "the tests of `sync` use the rest")]
#[path = "../sync/probe.rs"]
mod probe;
mod sleep;
mod timeout;

use tokio::time::Duration;

const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
