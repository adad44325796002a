//! The `rt-time` crate.
