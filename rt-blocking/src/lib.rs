//! The `rt-blocking` crate.
