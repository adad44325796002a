//! `runtime`, `task` and the macros.

mod builder;
mod coop;
mod entry;
mod join;
mod join_set;
mod local;
mod metrics;
mod misuse;
mod probes;
mod runtimes;
mod select;
mod shutdown;
mod task_local;
mod tasks;
mod traits;
mod wakers;
