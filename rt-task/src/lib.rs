//! The `rt-task` crate.
