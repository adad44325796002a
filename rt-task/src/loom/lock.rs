//! A mutex that is never poisoned, and its condition variable.
//!
//! They are built on std's, whose waiters only the kernel knows of. parking_lot lists its waiters in
//! one table for the whole process, so after a `fork` while any thread waited, even a new lock can
//! hang. It suits only a lock that is never taken once its runtime has ended.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, TryLockError};
use std::time::{Duration, Instant};

use super::{const_fn, std_sync};

/// A lock for short sections. A panic under it just unlocks it.
#[derive(Debug, Default)]
pub struct Mutex<T>(std_sync::Mutex<T>);

/// Access to the value, until it is dropped.
#[derive(Debug)]
pub struct MutexGuard<'a, T>(Option<std_sync::MutexGuard<'a, T>>);

const HELD: &str = "a guard is empty only while a condition variable waits";

impl<T> Mutex<T> {
    const_fn! {
        /// An unlocked mutex.
        #[inline]
        pub fn new(value: T) -> Self {
            Self(std_sync::Mutex::new(value))
        }
    }

    /// Waits until no other thread holds it.
    #[inline]
    #[cfg_attr(rt_loom, track_caller)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(Some(self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Locks it, unless another thread holds it.
    #[inline]
    #[cfg_attr(rt_loom, track_caller)]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(MutexGuard(Some(guard))),
            Err(TryLockError::Poisoned(error)) => Some(MutexGuard(Some(error.into_inner()))),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The value, which nobody else can be holding.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Unwraps the value.
    #[inline]
    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_ref().expect(HELD)
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect(HELD)
    }
}

/// As with std's, a wait may end for no reason. Under loom, none times out.
#[derive(Debug, Default)]
pub struct Condvar {
    inner: std_sync::Condvar,
    /// It spares a notification its system call. It rises under the waiter's lock, which a notifier has
    /// held since, or else the waiter has seen the change that it would be told of.
    waiters: AtomicUsize,
}

impl Condvar {
    /// One that nobody waits on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends one wait, if there is any.
    pub fn notify_one(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_one();
        }
    }

    /// Ends every wait.
    pub fn notify_all(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_all();
        }
    }

    /// Unlocks `guard` and waits for a notification.
    #[cfg_attr(rt_loom, track_caller)]
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        self.wait_for(guard, Duration::MAX);
    }

    /// Waits until the guarded value is `done`, or until `deadline` if there is one.
    #[cfg_attr(rt_loom, track_caller)]
    pub fn wait_until<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        deadline: Option<Instant>,
        done: impl Fn(&T) -> bool,
    ) {
        while !done(guard) {
            match deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))
            {
                Duration::ZERO => return,
                left => self.wait_for(guard, left),
            }
        }
    }

    /// Like [`wait`](Self::wait), for `time` at most.
    #[cfg_attr(rt_loom, track_caller)]
    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, time: Duration) {
        self.waiters.fetch_add(1, Relaxed);
        let waited = self.inner.wait_timeout(guard.0.take().expect(HELD), time);
        self.waiters.fetch_sub(1, Relaxed);
        guard.0 = Some(waited.unwrap_or_else(PoisonError::into_inner).0);
    }
}
