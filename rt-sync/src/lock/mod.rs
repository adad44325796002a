//! `Mutex` and `RwLock`: a value behind a count of permits.

#[cfg(doctest)]
mod escapes;
mod guarded;
mod lifetimes;
mod macros;
mod mutex;
mod mutex_guards;
mod read_guards;
mod rwlock;
mod write_guards;

pub use guarded::TryLockError;
pub use mutex::Mutex;
pub use mutex_guards::{MappedMutexGuard, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
pub use read_guards::{OwnedRwLockReadGuard, RwLockReadGuard};
pub use rwlock::RwLock;
pub use write_guards::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockWriteGuard, RwLockMappedWriteGuard, RwLockWriteGuard,
};
