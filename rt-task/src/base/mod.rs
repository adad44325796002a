//! What knows nothing of tasks: memory, time, locks and threads.

pub mod cache;
pub mod clock;
pub(crate) mod contained;
pub mod list;
pub(crate) mod overhead;
pub(crate) mod per_process;
pub(crate) mod random;
pub mod spin;
pub(crate) mod spinner;
pub(crate) mod sys;
