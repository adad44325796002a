//! The wheel's lock.
//!
//! A timeout takes it twice, nearly always on the wheel's own worker with nobody in the way. A lock
//! that keeps a list of sleepers needs an atomic exchange to let go, and this one only a store. It
//! suits a lock that is held for a few dozen list operations at most, and never across a call out.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use rt_task::loom::UnsafeCell;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) struct Lock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the one guard reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

pub(crate) struct Guard<'a, T>(&'a Lock<T>, PhantomData<&'a mut T>);

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        while self.held.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            self.wait();
        }
        Guard(self, PhantomData)
    }

    #[cold]
    fn wait(&self) {
        let backoff = crossbeam_utils::Backoff::new();
        while self.held.load(Relaxed) {
            if cfg!(rt_loom) {
                rt_task::loom::spin_loop();
            } else if backoff.is_completed() {
                // The holder is descheduled, and a yield does not reach one of lower priority.
                std::thread::sleep(std::time::Duration::from_micros(20));
            } else {
                backoff.snooze();
            }
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we hold the lock.
        self.0.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we hold the lock, and the guard is borrowed exclusively.
        self.0.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}
