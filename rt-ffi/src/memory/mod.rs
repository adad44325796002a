//! Allocating handles and futures from rt-task's per-thread cache of memory.

pub(crate) mod block;
pub(crate) mod recycling;
