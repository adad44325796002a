#![doc = include_str!("../README.md")]

// The layers, from the bottom. Each uses only those before it.
pub mod spawner;

pub mod loom;

mod base;

mod info;

#[doc(hidden)]
pub mod spans;

mod poll;

mod task;

pub mod coop;
pub mod ledger;
pub mod park;
mod task_local;

#[cfg(all(test, rt_loom))]
mod models;
#[cfg(all(test, not(rt_loom), not(miri), target_os = "linux"))]
mod tests;

pub use base::contained::{Contained, contain};
pub use base::overhead::{as_overhead, as_wake_up, overhead};
pub use base::per_process::PerProcess;
pub use base::random::{Reseeded, is_seeded, random_below, with_seed};
pub use base::sys::{cold_path, cycles, generation};
pub use base::{cache, clock, list, spin};
pub use coop::yield_now;
pub use info::{Class, Id, Label, Polling, Priority, SpawnSite, TaskInfo};
pub use poll::poll_state::{activity, take_waits};
pub use poll::{budget, inspect};
pub use task::{
    AbortHandle, Job, JoinError, JoinHandle, MAX_INLINE_FUTURE, Member, PriorityGuard, Ran, Roster,
    Schedule, SiteGuard, Task, Waiting, cancel_current, catch_cancellation, id, is_aborted,
    is_task_waker, job, priority, spawn, spawn_local, try_id, wake_contained, watch_for_panic,
};
#[doc(hidden)]
pub use task_local::Slot as TaskLocalSlot;
pub use task_local::{AccessError, LocalKey, TaskLocalFuture};
