//! The `tracing` spans and events that tokio-console reads: tasks, their wakers, resources, and the
//! operations that wait for those.
//!
//! They exist only with `--cfg tokio_unstable` and the feature `tracing`. In any other build the same
//! names come from `off.rs`, where they have no size and do nothing, so callers need no `cfg`.

#![forbid(unsafe_code)]

use std::time::Duration;

cfg_if::cfg_if! {
    if #[cfg(all(tokio_unstable, feature = "tracing"))] {
        mod resources;
        mod tasks;

        pub use self::resources::{Op, Resource};
        pub use self::tasks::{Hint, TaskSpan, as_yield, is_on};
    } else {
        mod off;

        pub use self::off::{Hint, Op, Resource, TaskSpan, as_yield, is_on};
    }
}

/// What a [`Resource`] is.
#[derive(Clone, Copy, Debug)]
pub enum ResourceKind {
    Sleep,
    Interval,
    Timeout,
    Mutex,
    RwLock { max_readers: usize },
    Semaphore,
    Oneshot,
    Barrier { size: usize },
}

/// A part of a [`Resource`]'s state.
#[derive(Clone, Copy, Debug)]
pub enum Attribute {
    /// How far off a timer's deadline was when it was set.
    Duration(Duration),
    /// The permits that are free. A lock shows them as whether it is locked.
    Permits(usize),
    /// The tasks that wait at a barrier.
    Arrived(usize),
    ValueSent(bool),
    ValueReceived(bool),
}
