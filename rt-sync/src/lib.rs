#![doc = include_str!("../README.md")]

pub mod broadcast;
pub mod mpsc;
pub mod oneshot;
pub mod task_tracker;
pub mod watch;

mod barrier;
mod formats;
mod handles;
mod hold;
mod lock;
mod notify;
mod once;
mod permits;
mod resources;
mod semaphore;
mod token;
mod wait_list;
mod wakes;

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
pub use semaphore::{
    AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit, TryAcquireError,
};
pub use task_tracker::TaskTracker;
pub use token::{
    CancellationToken, DropGuard, DropGuardRef, WaitForCancellationFuture,
    WaitForCancellationFutureOwned,
};

/// The futures of [`Notify`].
pub mod futures {
    pub use crate::notify::{Notified, OwnedNotified};
}
