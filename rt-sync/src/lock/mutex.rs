//! A lock for one task at a time.
#![forbid(unsafe_code)]

use std::sync::Arc;

use rt_task::loom::const_fn;
use rt_task::park::block_on;
use rt_task::spans::ResourceKind;

use super::guarded::{Guarded, WriteAccess};
use super::macros::lock_basics;
use super::{MutexGuard, OwnedMutexGuard, TryLockError};
use crate::holders::here;
use crate::permits::with_span;

/// A lock that a task waits for without blocking its thread, and may hold across an `.await`.
///
/// Tasks get it in the order in which they asked. A panic releases it and does not poison it.
/// Where no guard lives across an `.await`, [`std::sync::Mutex`] does as well.
///
/// ```
/// # futures::executor::block_on(async {
/// let log = rt_sync::Mutex::new(Vec::new());
/// let mut guard = log.lock().await;
/// guard.push("started");
/// assert!(log.try_lock().is_err());
/// drop(guard);
/// assert_eq!(log.into_inner(), ["started"]);
/// # });
/// ```
pub struct Mutex<T: ?Sized>(Guarded<T, false>);

lock_basics!(Mutex, readers: false, peek: try_lock);

impl<T> Mutex<T> {
    /// Makes an unlocked mutex.
    #[track_caller]
    pub fn new(t: T) -> Self {
        with_span(Self::const_new(t), ResourceKind::Mutex)
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`.
        pub fn const_new(t: T) -> Self {
            Self(Guarded::new(t, 1))
        }
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    ///
    /// # Cancel safety
    /// Cancel-safe: a dropped call loses its place in line, and passes the lock on if its turn had
    /// come.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        WriteAccess::take(self, here(), MutexGuard::new)
    }

    /// Waits for a guard that can move into a spawned task. Cancel-safe, like [`lock`](Self::lock).
    #[inline]
    #[track_caller]
    pub fn lock_owned(self: Arc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> {
        WriteAccess::take(self, here(), OwnedMutexGuard::new)
    }

    /// Takes the lock if nobody holds it or waits for it.
    #[inline]
    #[track_caller]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        WriteAccess::try_take(self, here()).map(MutexGuard::new)
    }

    /// [`try_lock`](Self::try_lock), for a guard that can move into a spawned task.
    #[inline]
    #[track_caller]
    pub fn try_lock_owned(self: Arc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        WriteAccess::try_take(self, here()).map(OwnedMutexGuard::new)
    }

    /// [`lock`](Self::lock), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_lock(&self) -> MutexGuard<'_, T> {
        block_on(self.lock())
    }

    /// [`lock_owned`](Self::lock_owned), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        block_on(self.lock_owned())
    }
}
