//! The `rt-macros` crate.
