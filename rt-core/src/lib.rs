#![doc = include_str!("../README.md")]

// The modules, in layers. Each uses only those of the layers before its own.

// Layout, and call stacks.
mod padded;
mod stack;

// Records for diagnostics.
mod probes;

// Mechanism.
mod queue;
mod reactor;
mod setting;

// Decisions, with no side effects.
mod policy;

// The order of one thread's tasks, and what threads share.
mod lanes;
mod scheduler;

// The loop that runs tasks.
mod worker;

// A reference to a runtime.
mod handle;

// What needs only that.
mod diagnostics;
mod readiness;

// A runtime's owner.
mod runtime;

// Running futures that are not `Send`.
mod local_runtime;
mod local_set;

// Making runtimes and tasks.
mod builder;
mod spawn;

// The seam for other crates, and what else is built on those.
pub mod driver;
mod join_set;
mod seeds;

// Tasks with names.
mod task_builder;

// The API that Tokio has only under this `cfg`.
#[cfg(tokio_unstable)]
pub mod unstable;

#[cfg(all(test, rt_loom))]
mod models;

pub use builder::Builder;
pub use diagnostics::dump::{
    Dump, Finding, FindingKind, Holder, SiteSummary, TaskDump, TaskState, WaitDump,
};
pub use diagnostics::labels::set_label;
pub use diagnostics::metrics::RuntimeMetrics;
pub use handle::context::EnterGuard;
pub use handle::{Handle, RuntimeId, TryCurrentError};
pub use join_set::JoinSet;
pub use local_runtime::{LocalOptions, LocalRuntime};
pub use local_set::{LocalEnterGuard, LocalSet};
pub use probes::stall::Stall;
pub use reactor::is_rt_shutdown_err;
pub use rt_task::budget::Wait;
pub use rt_task::{AbortHandle, Id, JoinError, JoinHandle, Label, Priority, priority, yield_now};
pub use runtime::Runtime;
pub use scheduler::config::RuntimeFlavor;
pub use scheduler::unhandled_panic::UnhandledPanic;
pub use spawn::{block_in_place, spawn, spawn_blocking, spawn_local, worker_index};
pub use stack::{Frame, Stack};
pub use task_builder::TaskBuilder;
