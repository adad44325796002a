//! What a runtime can say about itself, from what [`crate::probes`] records.

pub(crate) mod dump;
pub(crate) mod labels;
pub(crate) mod metrics;
pub(crate) mod names;
pub(crate) mod observing;
pub(crate) mod stall;
pub(crate) mod stuck;
