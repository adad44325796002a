//! The watched value, its version, and the receivers that wait for another.
//!
//! The version changes only under the value's write lock, so a reader sees the two agree. No
//! wake-up is lost: a sender takes the wait list's lock after that change, and a receiver looks at
//! the version again under the same lock before it joins.

use std::ops::Deref;
use std::panic::RefUnwindSafe;
use std::sync::PoisonError;

use rt_task::loom::atomic::{AtomicU64, AtomicUsize, Ordering};
use rt_task::loom::{RwLock, RwLockReadGuard};

use crate::notify::Notify;
use crate::senders::{Channel, Senders};
use crate::wait_list::{ListGuard, WaitList, Waitable};

pub(super) type Version = u64;

/// The version of no value, so that any value is new to a receiver that last saw this.
pub(super) const NOTHING: Version = 0;

pub(super) struct Chan<T> {
    /// A panic in a caller's closure leaves the value as the closure left it: poison is ignored.
    value: RwLock<T>,
    version: AtomicU64,
    /// Each waits for a version other than the one in its request.
    waiters: WaitList<(), Version>,
    pub(super) senders: Senders,
    pub(super) receivers: AtomicUsize,
    pub(super) on_close: Notify,
}

impl<T> RefUnwindSafe for Chan<T> {}

impl<T> Chan<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            value: RwLock::new(value),
            version: AtomicU64::new(NOTHING + 1),
            waiters: WaitList::new(()),
            senders: Senders::new(),
            receivers: AtomicUsize::new(0),
            on_close: Notify::new(),
        }
    }

    #[inline]
    pub(super) fn version(&self) -> Version {
        self.version.load(Ordering::Acquire)
    }

    /// Borrows the value for one who has last `seen` that version, which is brought up to date.
    #[inline]
    pub(super) fn borrow(&self, seen: &mut Version) -> Ref<'_, T> {
        let value = self.value.read().unwrap_or_else(PoisonError::into_inner);
        let version = self.version();
        Ref { value, has_changed: std::mem::replace(seen, version) != version }
    }

    #[inline]
    pub(super) fn modify(&self, modify: impl FnOnce(&mut T) -> bool) -> bool {
        let mut value = self.value.write().unwrap_or_else(PoisonError::into_inner);
        if !modify(&mut value) {
            return false;
        }
        self.version.store(self.version() + 1, Ordering::Release);
        drop(value);
        self.waiters.lock().serve_all();
        true
    }
}

impl<T> Waitable for Chan<T> {
    type State = ();
    type Request = Version;

    #[inline]
    fn wait_list(&self) -> &WaitList<(), Version> {
        &self.waiters
    }

    #[inline]
    fn try_serve(&self, seen: &mut Version) -> bool {
        self.version() != *seen || self.senders.are_gone()
    }

    #[inline]
    fn try_serve_locked(&self, _: &mut ListGuard<'_, (), Version>, seen: &mut Version) -> bool {
        self.try_serve(seen)
    }
}

impl<T> Channel for Chan<T> {
    fn senders(&self) -> &Senders {
        &self.senders
    }

    fn disconnect(&self) {
        self.waiters.lock().serve_all();
    }
}

/// A borrow of the watched value.
///
/// It is a read lock, and a send blocks its thread until it is dropped. So keep it briefly, never
/// across an `.await`, and do not take a second one on the same thread while a sender may be
/// active.
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: RwLockReadGuard<'a, T>,
    pub(super) has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not seen this value when it was borrowed. Always false for a borrow
    /// from a sender.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}
