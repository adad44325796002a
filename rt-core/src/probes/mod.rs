//! What the scheduler records for diagnostics, which read it. What is always kept costs a poll a few
//! stores to its worker's own memory.

#![forbid(unsafe_code)]

pub(crate) mod block_on;
pub(crate) mod counters;
#[cfg_attr(not(tokio_unstable), allow(dead_code))]
pub(crate) mod histogram;
#[cfg_attr(not(tokio_unstable), allow(dead_code))]
pub(crate) mod hooks;
pub(crate) mod observer;
pub(crate) mod stall;
#[cfg_attr(not(tokio_unstable), allow(dead_code))]
pub(crate) mod unstable;

/// Whether Tokio's unstable API is built. Without it, what only that API reads is not recorded.
pub(crate) const UNSTABLE: bool = cfg!(tokio_unstable);
