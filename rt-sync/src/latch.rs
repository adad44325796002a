//! A lock for sections of a few dozen instructions, at the price of one atomic read-modify-write.
//!
//! A mutex pays a second one to unlock, because it must learn whether a thread has gone to sleep on
//! it. Here the holder owes the others nothing: they come back to look, less and less often.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use crossbeam_utils::Backoff;
use rt_task::loom::atomic::{AtomicBool, Ordering};
use rt_task::loom::{UnsafeCell, const_fn};

/// The lock to use. Loom cannot bound a search in which two threads spin for a third, so
/// [`SpinLatch`] has a model of its own, and a mutex, which orders the same accesses, stands in for
/// it in the others.
#[cfg(not(rt_loom))]
pub(crate) use self::{SpinGuard as LatchGuard, SpinLatch as Latch};
#[cfg(rt_loom)]
pub(crate) use rt_task::loom::{Mutex as Latch, MutexGuard as LatchGuard};

/// How long a thread sleeps once spinning and yielding have failed, which means that the holder has
/// lost its CPU. Shorter burns more CPU meanwhile; longer resumes later.
const NAP: Duration = Duration::from_micros(20);

/// Spin-loop hints before the first look. Each look takes the cache line from the holder, so a
/// pause lets it finish a run of operations at full speed. Longer adds latency to a collision.
const FIRST_PAUSE: u32 = 8;

pub(crate) struct SpinLatch<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one thread that has set `held` reaches the value through a shared reference.
unsafe impl<T: Send> Sync for SpinLatch<T> {}

impl<T> SpinLatch<T> {
    const_fn! {
        pub(crate) fn new(value: T) -> Self {
            Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> SpinGuard<'_, T> {
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => wait_until_free(&self.held),
            }
        }
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        self.held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).ok()?;
        Some(SpinGuard { latch: self, _lends: PhantomData })
    }
}

#[cold]
fn wait_until_free(held: &AtomicBool) {
    let backoff = Backoff::new();
    (0..FIRST_PAUSE).for_each(|_| std::hint::spin_loop());
    while held.load(Ordering::Relaxed) {
        if cfg!(rt_loom) {
            rt_task::loom::spin_loop();
        } else if backoff.is_completed() {
            // A yield would never reach a holder of lower priority.
            std::thread::sleep(NAP);
        } else {
            backoff.snooze();
        }
    }
}

pub(crate) struct SpinGuard<'a, T> {
    latch: &'a SpinLatch<T>,
    _lends: PhantomData<&'a mut T>,
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the latch.
        self.latch.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the latch, and is borrowed mutably.
        self.latch.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.latch.held.store(false, Ordering::Release);
    }
}
