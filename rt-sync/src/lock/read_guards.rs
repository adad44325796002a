//! The read guards of an `RwLock`.
#![forbid(unsafe_code)]

use std::sync::Arc;

use super::RwLock;
use super::guarded::{Needs, Shared};
use super::lifetimes::{Fixed, Within, remap_methods};
use super::macros::{guard, map_methods};
use crate::permits::Permits;

guard! {
    /// Shared access to the value of a borrowed [`RwLock`], or to a part of it, until dropped.
    ref RwLockReadGuard<'a, T>(Shared<&'a Permits, T>, (Needs<(), T>, Within<'a, T>)) -> T
}

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    map_methods!(<F, U>: T -> U, RwLockReadGuard<'a, U>);
}

guard! {
    /// Shared access to the value of an [`RwLock`] in an `Arc`, or to a part of it, until dropped.
    ref OwnedRwLockReadGuard<T, U = T>(Shared<Arc<RwLock<T>>, U>, (Needs<(), U>, Fixed<U>)) -> U
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    remap_methods!(<F, V>: U -> V, OwnedRwLockReadGuard<T, V>);

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        this.0.lock()
    }
}
