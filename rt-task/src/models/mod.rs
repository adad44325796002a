//! Loom models.

mod latch;
mod task;
