//! The `rt-core` crate.
