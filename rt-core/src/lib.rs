#![doc = include_str!("../README.md")]

mod block_on;
mod builder;
mod context;
mod diagnostics;
pub mod driver;
mod handle;
mod join_set;
mod local_runtime;
mod local_set;
mod reactor;
mod runtime;
mod scheduler;
mod seeds;
mod setting;
mod spawn;
mod task_builder;
mod worker;

#[cfg(all(test, rt_loom))]
mod models;

pub use builder::Builder;
pub use context::EnterGuard;
pub use diagnostics::dump::{Dump, SiteSummary, TaskDump, TaskState};
pub use diagnostics::metrics::RuntimeMetrics;
pub use diagnostics::stall::Stall;
pub use handle::{Handle, RuntimeFlavor, RuntimeId, TryCurrentError};
pub use join_set::JoinSet;
pub use local_runtime::{LocalOptions, LocalRuntime};
pub use local_set::{LocalEnterGuard, LocalSet};
pub use reactor::is_rt_shutdown_err;
pub use rt_task::budget::Wait;
pub use rt_task::{AbortHandle, Id, JoinError, JoinHandle, yield_now};
pub use runtime::Runtime;
pub use spawn::{block_in_place, spawn, spawn_blocking, spawn_local, worker_index};
pub use task_builder::TaskBuilder;
