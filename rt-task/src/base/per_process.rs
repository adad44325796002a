//! Statics that a forked child does not inherit.

use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::sys;

/// A value of which each process has its own, made on first use.
///
/// Only the thread that calls `fork` lives on in the child. An ordinary static would be left with locks
/// that nobody releases, and would name threads that do not exist. The parent's value is never dropped
/// in the child.
#[derive(Debug)]
pub struct PerProcess<T> {
    /// The [generation](sys::generation) that uses `value`, or zero. It never changes again.
    owner: AtomicU32,
    value: OnceLock<T>,
    /// For descendants: null, or a leaked box. A fork could leave a `OnceLock` half set for ever.
    next: AtomicPtr<Self>,
}

impl<T> PerProcess<T> {
    /// One that no process has used.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self { owner: AtomicU32::new(0), value: OnceLock::new(), next: AtomicPtr::new(null_mut()) }
    }

    /// This process's value, if it has made one. A signal handler may call this.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        let mut links = std::iter::successors(Some(self), |link| link.next());
        // A link has an owner only once forks are watched for, so `generation` only reads.
        let is_ours = |owner| owner != 0 && owner == sys::generation();
        links.find(|link| is_ours(link.owner.load(Relaxed)))?.value.get()
    }

    /// This process's value.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let (generation, mut link) = (sys::generation(), self);
        loop {
            match link.owner.load(Relaxed) {
                // Any thread that races with this stores the same.
                0 => link.owner.store(generation, Relaxed),
                owner if owner == generation => return link.value.get_or_init(make),
                _ => link = link.next().unwrap_or_else(|| link.extend()),
            }
        }
    }

    #[inline]
    fn next(&self) -> Option<&Self> {
        // SAFETY: `extend` alone sets it, with `Release`, to a box that is never freed.
        // Unmodelled: only a forked child has a second link.
        unsafe { self.next.load(Acquire).as_ref() }
    }

    #[cold]
    fn extend(&self) -> &Self {
        let new = Box::into_raw(Box::new(Self::new()));
        // Unmodelled: as in `next`.
        if self.next.compare_exchange(null_mut(), new, Release, Relaxed).is_err() {
            // SAFETY: another thread was first, so the box is still ours alone.
            drop(unsafe { Box::from_raw(new) });
        }
        self.next().expect("it has been set")
    }
}
