//! Promises that cross crates, tested through the facade.

#![forbid(unsafe_code)]

mod budget;
mod double_panics;
mod dump;
mod entry;
mod inference;
mod join;
mod large_futures_unsanitized;
mod manual;
mod probes;
mod promises;
mod reaper;
mod select;
mod select_fairness;
mod task_local;
mod two_runtimes;
mod waits;
mod wakes;
