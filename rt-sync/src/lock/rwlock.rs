//! A lock for many readers or one writer.
#![forbid(unsafe_code)]

use std::sync::Arc;

use rt_task::loom::const_fn;
use rt_task::park::block_on;
use rt_task::spans::ResourceKind;

use super::guarded::{Guarded, ReadAccess, WriteAccess};
use super::macros::lock_basics;
use super::{
    OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLockReadGuard, RwLockWriteGuard, TryLockError,
};
use crate::holders::here;
use crate::permits::with_span;

const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock that admits many readers or one writer, and may be held across an `.await`.
///
/// Readers and writers stand in one line, so neither can starve the other. It follows that a task
/// which asks for a second read guard deadlocks if a writer has lined up since it took the first.
///
/// ```
/// # futures::executor::block_on(async {
/// let limit = rt_sync::RwLock::new(10);
/// let (a, b) = (limit.read().await, limit.read().await);
/// assert_eq!(*a + *b, 20);
/// assert!(limit.try_write().is_err());
/// drop((a, b));
/// *limit.write().await = 25;
/// # });
/// ```
pub struct RwLock<T: ?Sized>(Guarded<T, true>);

lock_basics!(RwLock, readers: true, peek: try_read);

impl<T> RwLock<T> {
    /// Makes an unlocked lock, for up to `u32::MAX >> 3` readers at once.
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self::with_max_readers(value, MAX_READERS)
    }

    /// Makes an unlocked lock, for up to `max_reads` readers at once.
    ///
    /// # Panics
    /// If `max_reads` is zero or more than `u32::MAX >> 3`.
    #[track_caller]
    pub fn with_max_readers(value: T, max_reads: u32) -> Self {
        let kind = ResourceKind::RwLock { max_readers: max_reads as usize };
        with_span(Self::const_with_max_readers(value, max_reads), kind)
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`.
        pub fn const_new(value: T) -> Self {
            Self::const_with_max_readers(value, MAX_READERS)
        }
    }

    const_fn! {
        /// [`with_max_readers`](Self::with_max_readers), for a `static`.
        #[track_caller]
        pub fn const_with_max_readers(value: T, max_reads: u32) -> Self {
            assert!(
                matches!(max_reads, 1..=MAX_READERS),
                "the reader limit of an `RwLock` must be from 1 to `u32::MAX >> 3`"
            );
            Self(Guarded::new(value, max_reads))
        }
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access, behind every writer that asked earlier.
    ///
    /// # Cancel safety
    /// Cancel-safe: a dropped call loses its place in line, and passes the lock on if its turn had
    /// come.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        ReadAccess::take(self, here(), |access| RwLockReadGuard::new(access.erase()))
    }

    /// Waits for a read guard that can move into a spawned task. Cancel-safe, like
    /// [`read`](Self::read).
    #[inline]
    #[track_caller]
    pub fn read_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockReadGuard<T>> {
        ReadAccess::take(self, here(), OwnedRwLockReadGuard::new)
    }

    /// Takes shared access if no writer holds the lock or waits for it, and the limit on readers
    /// allows another.
    #[inline]
    #[track_caller]
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        ReadAccess::try_take(self, here()).map(ReadAccess::erase).map(RwLockReadGuard::new)
    }

    /// [`try_read`](Self::try_read), for a guard that can move into a spawned task.
    #[inline]
    #[track_caller]
    pub fn try_read_owned(self: Arc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        ReadAccess::try_take(self, here()).map(OwnedRwLockReadGuard::new)
    }

    /// [`read`](Self::read), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_read(&self) -> RwLockReadGuard<'_, T> {
        block_on(self.read())
    }

    /// [`read_owned`](Self::read_owned), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        block_on(self.read_owned())
    }

    /// Waits for exclusive access.
    ///
    /// # Cancel safety
    /// Cancel-safe: a dropped call loses its place in line, and lets in the readers that it held
    /// up.
    #[inline]
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        WriteAccess::take(self, here(), RwLockWriteGuard::new)
    }

    /// Waits for a write guard that can move into a spawned task. Cancel-safe, like
    /// [`write`](Self::write).
    #[inline]
    #[track_caller]
    pub fn write_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockWriteGuard<T>> {
        WriteAccess::take(self, here(), OwnedRwLockWriteGuard::new)
    }

    /// Takes exclusive access if nobody holds the lock or waits for it.
    #[inline]
    #[track_caller]
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        WriteAccess::try_take(self, here()).map(RwLockWriteGuard::new)
    }

    /// [`try_write`](Self::try_write), for a guard that can move into a spawned task.
    #[inline]
    #[track_caller]
    pub fn try_write_owned(self: Arc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        WriteAccess::try_take(self, here()).map(OwnedRwLockWriteGuard::new)
    }

    /// [`write`](Self::write), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_write(&self) -> RwLockWriteGuard<'_, T> {
        block_on(self.write())
    }

    /// [`write_owned`](Self::write_owned), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        block_on(self.write_owned())
    }
}
