//! Locks for sections of a few dozen instructions, at the price of one atomic read-modify-write
//! ([`Spin`]), or of none while a single thread uses them ([`Biased`]).

#![expect(missing_debug_implementations, reason = "looking inside would take the lock")]

mod barrier;
mod biased;
mod seclusion;
mod spin;

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::loom::atomic::{AtomicBool, Ordering};
use crate::loom::{UnsafeCell, const_fn};

pub use biased::Biased;
pub use seclusion::Seclusion;
pub use spin::Spin;

// Loom cannot bound a search in which two threads spin for a third. So the gates have models of
// their own, and a mutex, which orders the same accesses, stands in for them in the others.
cfg_select! {
    rt_loom => {
        pub use crate::loom::{Mutex as Latch, Mutex as SpinLatch, MutexGuard as LatchGuard};
    }
    _ => {
        /// The lock of a long-lived structure.
        pub type Latch<T> = Gated<T, Biased>;
        /// The lock of something that is used only a few times.
        pub type SpinLatch<T> = Gated<T, Spin>;
        /// The guard of either.
        pub type LatchGuard<'a, T> = Guard<'a, T>;
    }
}

/// Lets one thread in at a time.
///
/// # Safety
/// No other `enter` returns until the flag that this one returned is cleared. If that is done with
/// a release store, it happens before the next entry.
pub unsafe trait Gate {
    /// Waits for its turn, and returns the flag to clear on the way out.
    fn enter(&self) -> &AtomicBool;
}

/// A value behind a gate.
pub struct Gated<T, G> {
    gate: G,
    value: UnsafeCell<T>,
}

// SAFETY: only the one thread that is through the gate reaches the value.
unsafe impl<T: Send, G: Gate + Sync> Sync for Gated<T, G> {}

impl<T, G: Gate> Gated<T, G> {
    /// Waits until no other thread holds it.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        Guard { flag: self.gate.enter(), value: &self.value, _lends: PhantomData }
    }

    /// The value, which nobody else can be holding.
    #[inline]
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T> Gated<T, Spin> {
    /// An unlocked latch.
    #[inline]
    pub fn new(value: T) -> Self {
        Self { gate: Spin::new(), value: UnsafeCell::new(value) }
    }

    /// Locks it, unless another thread holds it.
    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        Some(Guard { flag: self.gate.try_enter()?, value: &self.value, _lends: PhantomData })
    }
}

impl<T> Gated<T, Biased> {
    const_fn! {
        /// An unlocked latch.
        #[inline]
        pub fn new(value: T) -> Self {
            Self { gate: Biased::new(), value: UnsafeCell::new(value) }
        }
    }

    /// Whether this thread can now lock it without an atomic read-modify-write.
    #[inline]
    pub fn is_local(&self) -> bool {
        self.gate.is_local()
    }
}

/// Access to the value, until it is dropped.
pub struct Guard<'a, T> {
    flag: &'a AtomicBool,
    value: &'a UnsafeCell<T>,
    _lends: PhantomData<&'a mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard is through the gate.
        self.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard is through the gate, and is borrowed mutably.
        self.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.flag.store(false, Ordering::Release);
    }
}
