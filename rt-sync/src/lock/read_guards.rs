//! The read guards of an `RwLock`.
#![forbid(unsafe_code)]

use std::sync::Arc;

use super::RwLock;
use super::guarded::{ReadAccess, SendSyncIf};
use super::lifetimes::{Fixed, Within, remap_methods};
use super::macros::{guard, map_methods};
use crate::permits::Permits;

guard! {
    /// Shared access to the value of a borrowed [`RwLock`], or to a part of it, until dropped.
    ref RwLockReadGuard<'a, T>(ReadAccess<&'a Permits, T>, (SendSyncIf<(), T>, Within<'a, T>)) -> T
}

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    map_methods!(<F, U>: T -> U, RwLockReadGuard<'a, U>);
}

guard! {
    /// Shared access to the value of an [`RwLock`] in an `Arc`, or to a part of it, until dropped.
    ref OwnedRwLockReadGuard<T, U = T>(ReadAccess<Arc<RwLock<T>>, U>, (SendSyncIf<(), U>, Fixed<U>)) -> U
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    remap_methods!(<F, V>: U -> V, OwnedRwLockReadGuard<T, V>);

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        this.0.lock()
    }
}
