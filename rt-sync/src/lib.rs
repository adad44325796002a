//! The `rt-sync` crate.
