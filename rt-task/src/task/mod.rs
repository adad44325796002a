//! The task: one allocation, and each kind of pointer to it. They all know each other, and all keep the
//! numbered rules in [`cell`].

mod cell;
mod current;
mod error;
mod job;
mod join;
mod member;
mod panics;
mod roster;
mod run;
pub(crate) mod state;
mod unwind;
mod waker;

pub(crate) use current::any_id;
pub use current::{PriorityGuard, SiteGuard, id, is_aborted, priority, try_id};
pub use error::JoinError;
pub use job::{Job, job};
pub use join::{AbortHandle, JoinHandle};
pub use member::{Member, Waiting};
pub use panics::watch_for_panic;
pub use roster::Roster;
pub use run::{MAX_INLINE_FUTURE, Ran, Schedule, Task, spawn, spawn_local};
pub use unwind::{cancel_current, catch_cancellation};
pub use waker::{is_task_waker, wake_contained};
