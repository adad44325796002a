#![doc = include_str!("../README.md")]

pub mod budget;
pub mod cache;
mod cell;
pub mod clock;
mod contained;
pub mod coop;
mod error;
mod frame;
mod id;
pub mod inspect;
mod job;
mod join;
mod label;
pub mod ledger;
pub mod list;
pub mod loom;
mod member;
mod panics;
pub mod park;
mod per_process;
mod polling;
mod priority;
mod random;
mod roster;
mod site;
#[doc(hidden)]
pub mod spans;
pub mod spawner;
pub mod spin;
mod spinner;
mod state;
mod sys;
mod task;
mod task_local;
mod unwind;
mod wait;
mod waker;

#[cfg(all(test, rt_loom))]
mod models;
#[cfg(all(test, not(rt_loom), not(miri), target_os = "linux"))]
mod tests;

pub use cell::contain;
pub use contained::{Contained, wake_contained};
pub use coop::yield_now;
pub use error::JoinError;
pub use frame::{activity, as_overhead, as_wake_up, is_aborted, overhead, take_waits};
pub use id::{Id, TaskInfo, id, try_id};
pub use job::{Job, job};
pub use join::{AbortHandle, JoinHandle};
pub use label::Label;
pub use member::{Member, Waiting};
pub use panics::watch_for_panic;
pub use per_process::PerProcess;
pub use polling::Polling;
pub use priority::{Class, Priority, PriorityGuard, priority};
pub use random::{Reseeded, is_seeded, random_below, with_seed};
pub use roster::Roster;
pub use site::{SiteGuard, SpawnSite};
pub use sys::{cold_path, cycles, generation};
pub use task::{MAX_INLINE_FUTURE, Ran, Schedule, Task, spawn, spawn_local};
#[doc(hidden)]
pub use task_local::Slot as TaskLocalSlot;
pub use task_local::{AccessError, LocalKey, TaskLocalFuture};
pub use unwind::{cancel_current, catch_cancellation};
pub use waker::is_task_waker;
