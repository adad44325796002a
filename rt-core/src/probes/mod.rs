//! What the scheduler records for diagnostics, which read it. Everything here is always kept, and
//! costs a poll a few stores to its worker's own memory.

#![forbid(unsafe_code)]

pub(crate) mod block_on;
pub(crate) mod counters;
pub(crate) mod observer;
pub(crate) mod stall;
