//! What a runtime can say about itself, from what [`crate::probes`] records.

#![forbid(unsafe_code)]

pub(crate) mod dump;
pub(crate) mod labels;
pub(crate) mod metrics;
pub(crate) mod names;
pub(crate) mod observing;
pub(crate) mod stall;
