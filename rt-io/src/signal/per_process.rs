//! State that a forked child must not share with its parent.
//!
//! A child has none of its parent's other threads, so their locks may stay locked and their wakers
//! lead nowhere. It leaves the inherited value untouched, and makes one of its own.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

/// How many forks lie between this process and the first that made a value. It changes only while
/// the process has one thread.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A value that each process makes on first use, and never drops. It takes no lock, since a fork
/// could copy that locked.
pub(crate) struct PerProcess<T>(AtomicPtr<(usize, T)>, PhantomData<T>);

impl<T: Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// This process's value, if it has made one. Async-signal-safe.
    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: a pointer that is not null is to a leaked box, published by the exchange below.
        let (forks, value) = unsafe { self.0.load(Acquire).as_ref() }?;
        (*forks == FORKS.load(Relaxed)).then_some(value)
    }

    #[inline]
    pub(crate) fn get_or_default(&self) -> &T
    where
        T: Default,
    {
        loop {
            let known = self.0.load(Relaxed);
            if let Some(value) = self.get() {
                return value;
            }
            count_forks();
            let new = Box::into_raw(Box::new((FORKS.load(Relaxed), T::default())));
            if self.0.compare_exchange(known, new, AcqRel, Relaxed).is_err() {
                // SAFETY: another thread came first, so nothing else has this pointer.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}

#[cold]
fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // Threads that race here count each fork more than once, which does no harm.
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    if !IS_COUNTING.load(Acquire) {
        // SAFETY: the handler makes one atomic addition, which is safe after a fork.
        let error = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(error, 0, "there is no memory for a fork handler");
        IS_COUNTING.store(true, Release);
    }
}
