//! Statics that a forked child does not inherit.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys;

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
    /// For descendants.
    next: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    /// One that no process has used.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self { owner: AtomicU32::new(0), value: OnceLock::new(), next: OnceLock::new() }
    }

    /// This process's value, if it has made one. A signal handler may call this.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        let mut links = std::iter::successors(Some(self), |link| link.next.get().map(|it| &**it));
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
                _ => link = link.next.get_or_init(|| Box::new(Self::new())),
            }
        }
    }
}
