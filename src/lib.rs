//! An async runtime with Tokio's API.
//!
//! ```
//! #[rt::main]
//! async fn main() {
//!     let (sender, mut receiver) = rt::sync::mpsc::channel(16);
//!     rt::spawn(async move { sender.send("hello").await });
//!     assert_eq!(receiver.recv().await, Some("hello"));
//! }
//! ```
//!
//! The package is `rt-async`, and its library is `rt`. The paths are Tokio's, so a program that
//! depends on no other Tokio crate ports by renaming the dependency:
//!
//! ```toml
//! tokio = { package = "rt-async", version = "0.1", features = ["full"] }
//! ```
//!
//! # Features
//!
//! | feature | gives |
//! | --- | --- |
//! | `rt`, `rt-multi-thread` | `runtime`, with both flavours, `spawn`, and the rest of `task` |
//! | `macros` | `select!`, `join!`, `try_join!`, and with `rt`, `#[main]` and `#[test]` |
//! | `sync` | `sync`, which also has `CancellationToken`, and `task::TaskTracker` |
//! | `time` | `time`, with the paused clock |
//! | none | `io`, with the four traits and `ReadBuf`, and `net::ToSocketAddrs` |
//! | `io-util` | the extension traits, buffers, `copy`, `split` and `duplex` in `io` |
//! | `io-std` | `io::{stdin, stdout, stderr}` |
//! | `net` | the rest of `net`, and `io::unix::AsyncFd` |
//! | `fs`, `process`, `signal` | the modules of those names |
//! | `trace`, a default | `rt`, `trace`, stacks in reports, and the variables `RT_DUMP`, `RT_PROFILE` and `RT_TRACE` |
//! | `test-util` | `rt`, `sync` and `time` |
//! | `full` | all of those |
//! | `tracing` | with `--cfg tokio_unstable`, the spans and events that tokio-console reads |
//!
//! `wasm32-unknown-unknown` has `rt`, `macros`, `sync`, `time` and `io-util`, as Tokio does there.
//!
//! `parking_lot` and `schedule-latency` are accepted, and select nothing. `--cfg tokio_unstable` adds
//! Tokio's unstable metrics, task hooks and event loops.

#![forbid(unsafe_code)]

mod macros;
#[cfg(doctest)]
mod manual;

#[cfg(feature = "rt")]
pub use rt_core::spawn;
#[cfg(feature = "fs")]
#[doc(inline)]
pub use rt_io::fs;
#[doc(inline)]
pub use rt_io::io;
#[doc(inline)]
pub use rt_io::net;
#[cfg(feature = "process")]
#[doc(inline)]
pub use rt_io::process;
#[cfg(feature = "signal")]
#[doc(inline)]
pub use rt_io::signal;
#[cfg(all(feature = "macros", feature = "rt"))]
pub use rt_macros::{main, test};
pub use rt_task::task_local;

/// Building a runtime, and reaching one from outside.
#[cfg(feature = "rt")]
pub mod runtime {
    #[cfg(tokio_unstable)]
    pub use rt_core::unstable::event_loop;
    #[cfg(tokio_unstable)]
    pub use rt_core::unstable::{
        HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
        LogHistogramBuilder, RngSeed, TaskMeta,
    };
    pub use rt_core::{
        Builder, Dump, EnterGuard, Finding, FindingKind, Frame, Handle, Holder, LocalOptions,
        LocalRuntime, Runtime, RuntimeFlavor, RuntimeId as Id, RuntimeMetrics, SiteSummary, Stack,
        Stall, TaskDump, TaskState, TryCurrentError, UnhandledPanic, Wait, WaitDump,
        is_rt_shutdown_err, worker_index,
    };
}

/// Channels, locks and cancellation. They work on any executor.
#[cfg(feature = "sync")]
pub mod sync {
    pub use rt_sync::{
        AcquireError, Barrier, BarrierWaitResult, CancellationToken, DropGuard, DropGuardRef,
        MappedMutexGuard, Mutex, MutexGuard, Notify, OnceCell, OwnedMappedMutexGuard,
        OwnedMutexGuard, OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard,
        OwnedSemaphorePermit, RwLock, RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard,
        Semaphore, SemaphorePermit, SetError, SetOnce, SetOnceError, TryAcquireError, TryLockError,
        WaitForCancellationFuture, WaitForCancellationFutureOwned, broadcast, futures, mpsc,
        oneshot, watch,
    };
}

/// Spawning, joining and grouping tasks.
pub mod task {
    // Two glob imports of one name are ambiguous, unless both are of the same item.
    #[cfg(all(feature = "rt", not(all(tokio_unstable, feature = "tracing"))))]
    #[doc(no_inline)]
    pub use crate::runtime::Builder;
    // Here Tokio has a type of this name too, which programs may spell out.
    #[cfg(all(feature = "rt", tokio_unstable, feature = "tracing"))]
    pub use rt_core::TaskBuilder as Builder;
    #[cfg(all(feature = "rt", tokio_unstable))]
    pub use rt_core::unstable::join_set;
    #[cfg(feature = "rt")]
    pub use rt_core::{
        JoinSet, LocalEnterGuard, LocalSet, TaskBuilder, block_in_place, set_label, spawn,
        spawn_blocking, spawn_local,
    };
    #[cfg(feature = "sync")]
    pub use rt_sync::{TaskTracker, task_tracker};
    #[doc(no_inline)]
    pub use rt_task::coop::{Unconstrained, consume_budget, unconstrained};
    pub use rt_task::{
        AbortHandle, AccessError, Id, JoinError, JoinHandle, Label, LocalKey, Priority, coop, id,
        priority, try_id, yield_now,
    };

    /// The futures of task-locals.
    pub mod futures {
        pub use rt_task::TaskLocalFuture;
    }
}

/// Sleeps, timeouts, intervals, and a clock that tests can pause.
#[cfg(feature = "time")]
#[doc(inline)]
pub use rt_time as time;

/// A profile by spawn site, and a timeline of polls.
#[cfg(feature = "trace")]
#[doc(inline)]
pub use rt_trace as trace;

/// What the macros expand to. Not part of the API.
#[cfg(feature = "macros")]
#[doc(hidden)]
pub mod __private {
    pub use rt_macros::{join, reject, select, try_join};
    pub use rt_task::budget::with_at_least_one;

    pub use crate::macros::join::{Arm, Rotation};
    pub use crate::macros::select::{all_disabled, pick, poll_select};
    pub use crate::macros::wait::wait;
}
