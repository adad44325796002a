//! Buffers that turn many small reads or writes into few large ones.

#![forbid(unsafe_code)]

pub(super) mod reader;
pub(super) mod stream;
pub(super) mod writer;

pub(super) const DEFAULT_CAPACITY: usize = 8 * 1024;
