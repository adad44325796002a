//! A lock for sections of a few dozen instructions, and the one way to wait for a thread that is
//! in the middle of such a section.
//!
//! The lock is taken with one atomic read-modify-write and released with a plain store. A mutex
//! pays a second one to unlock, because it must learn whether a thread has gone to sleep on it. Here
//! the holder owes the others nothing: they come back to look, less and less often.

#![expect(missing_debug_implementations, reason = "looking inside would take the lock")]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use crossbeam_utils::Backoff;

use crate::loom::atomic::AtomicBool;
use crate::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::loom::{UnsafeCell, const_fn};

// Loom cannot bound a search in which two threads spin for a third. So the lock has a model of its
// own, and a mutex, which orders the same accesses, stands in for it in the others.
#[cfg(rt_loom)]
pub use crate::loom::{Mutex as SpinLock, MutexGuard as SpinGuard};

#[cfg(not(rt_loom))]
pub use self::{Guard as SpinGuard, Lock as SpinLock};

/// The longest sleep between two looks, in microseconds. It trades the CPU that a wait for a
/// descheduled thread takes against how late the wait ends.
const LONGEST_NAP: u16 = 500;

/// Sleeps between looks at something that another thread holds. The first is skipped, and the rest
/// grow.
#[derive(Default)]
pub struct Naps(u16);

impl Naps {
    /// Blocks the thread for the next of them.
    #[cold]
    pub fn take(&mut self) {
        std::thread::sleep(Duration::from_micros(self.0.into()));
        self.0 = LONGEST_NAP.min(2 * self.0 + 1);
    }
}

/// Waits until `done`, for another thread that needs only a moment of CPU to make it so.
///
/// After a few microseconds it sleeps between looks, since a yield would never reach a thread of
/// lower priority.
#[cold]
pub fn wait_until(mut done: impl FnMut() -> bool) {
    super::overhead::as_overhead(|| {
        let (backoff, mut naps) = (Backoff::new(), Naps::default());
        // Each look takes the cache line from the other thread, so let it finish a few steps first.
        (0..3).for_each(|_| backoff.spin());
        while !done() {
            if cfg!(rt_loom) {
                crate::loom::spin_loop();
            } else if backoff.is_completed() {
                naps.take();
            } else {
                backoff.snooze();
            }
        }
    });
}

/// A value behind a spin lock.
#[derive(Default)]
pub struct Lock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: one exchange succeeds each time that the flag is cleared, and only that thread reaches
// the value. It acquires what the last holder released.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    const_fn! {
        /// An unlocked lock.
        #[inline]
        pub fn new(value: T) -> Self {
            Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
        }
    }

    /// Waits until no other thread holds it.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => wait_until(|| !self.locked.load(Relaxed)),
            }
        }
    }

    /// Locks it, unless another thread holds it.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.locked.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        Some(Guard { lock: self, _lends: PhantomData })
    }

    /// The value, which nobody else can be holding.
    #[inline]
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

/// Access to the value, until it is dropped.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// It stays on its thread, so that no spawned task can hold it across an `.await`.
    _lends: PhantomData<*mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        self.lock.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed mutably.
        self.lock.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.locked.store(false, Release);
    }
}
