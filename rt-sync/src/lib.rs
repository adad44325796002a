#![doc = include_str!("../README.md")]

// The layers, lowest first. A module uses only those of earlier layers.

// 1. Helpers: `Debug` and `Display`, who holds what for a task dump, building guards, calling wakers.
mod fmt_macros;
mod holders;
mod map_output;
mod wakes;

// 2. The one queue of waiters. A new primitive implements its trait `Waitable`.
mod wait_list;

// 3. The two primitives that others are built from.
mod notify;
mod permits;

// 4. The counts of a channel's senders.
mod senders;

// 5. The other primitives and the channels, none of which uses another.
mod barrier;
pub mod broadcast;
mod lock;
pub mod mpsc;
mod once;
pub mod oneshot;
mod semaphore;
pub mod task_tracker;
mod token;
pub mod watch;

#[cfg(all(test, rt_loom))]
mod models;

pub use barrier::{Barrier, BarrierWaitResult};
pub use lock::{
    MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard,
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard, TryLockError,
};
pub use notify::Notify;
pub use once::{OnceCell, SetError, SetOnce, SetOnceError};
pub use permits::TryAcquireError;
pub use semaphore::{AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
pub use task_tracker::TaskTracker;
pub use token::{
    CancellationToken, DropGuard, DropGuardRef, WaitForCancellationFuture,
    WaitForCancellationFutureOwned,
};

/// The futures of [`Notify`].
pub mod futures {
    pub use crate::notify::{Notified, OwnedNotified};
}
