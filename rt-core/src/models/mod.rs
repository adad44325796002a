//! Loom models of the schedulers: their parts alone, and whole runtimes.

mod idle;
mod queue;
mod runtime;
mod sets;
mod stall;
mod watchdog;
