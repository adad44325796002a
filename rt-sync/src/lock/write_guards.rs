//! The write guards of an `RwLock`.
#![forbid(unsafe_code)]

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::guarded::{SendSyncIf, WriteAccess};
use super::lifetimes::{Within, remap_methods};
use super::macros::{guard, map_methods};
use super::{OwnedRwLockReadGuard, RwLock, RwLockReadGuard};
use crate::permits::Permits;

/// Declares the ways from a write guard to a `$read` guard of the whole value, a `$read_part`
/// guard, and a `$mapped` guard of the whole value.
macro_rules! conversions {
    ($read:ty, $read_part:ty, $mapped:ty $(, $erase:ident)?) => {
        /// Turns write access into read access. Readers at the front of the line come in at once,
        /// and no writer can come in between.
        pub fn downgrade(self) -> $read {
            Self::downgrade_map(self, |value| value)
        }

        /// [`downgrade`](Self::downgrade), to a part of the value. `f` runs while access is still
        /// exclusive.
        pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> $read_part
        where
            F: FnOnce(&T) -> &U,
        {
            Self::try_downgrade_map(this, |value| Some(f(value))).unwrap_or_else(|_| unreachable!())
        }

        /// Like [`downgrade_map`](Self::downgrade_map), but hands the write guard back if `f` finds
        /// no such part.
        pub fn try_downgrade_map<F, U: ?Sized>(this: Self, f: F) -> Result<$read_part, Self>
        where
            F: FnOnce(&T) -> Option<&U>,
        {
            let part = this.0.try_downgrade(f).map_err(Self::new)?;
            Ok(<$read_part>::new(part$(.$erase())?))
        }

        /// [`map`](Self::map), to the whole value.
        pub fn into_mapped(this: Self) -> $mapped {
            Self::map(this, |value| value)
        }
    };
}

guard! {
    /// Exclusive access to the value of a borrowed [`RwLock`], until dropped.
    mut RwLockWriteGuard<'a, T>(WriteAccess<&'a RwLock<T>, T>, ()) -> T
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    map_methods!(<F, U> &mut: T -> U, RwLockMappedWriteGuard<'a, U>, erase);
    conversions!(
        RwLockReadGuard<'a, T>,
        RwLockReadGuard<'a, U>,
        RwLockMappedWriteGuard<'a, T>,
        erase
    );
}

guard! {
    /// Exclusive access to a part of the value of a borrowed [`RwLock`]; see
    /// [`RwLockWriteGuard::map`]. It cannot be downgraded.
    mut RwLockMappedWriteGuard<'a, T>(WriteAccess<&'a Permits, T>, (SendSyncIf<T, T>, Within<'a, T>)) -> T
}

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    map_methods!(<F, U> &mut: T -> U, RwLockMappedWriteGuard<'a, U>);
}

guard! {
    /// Exclusive access to the value of an [`RwLock`] in an `Arc`, until dropped.
    mut OwnedRwLockWriteGuard<T>(WriteAccess<Arc<RwLock<T>>, T>, ()) -> T
}

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    map_methods!(<F, U> &mut: T -> U, OwnedRwLockMappedWriteGuard<T, U>);
    conversions!(
        OwnedRwLockReadGuard<T>,
        OwnedRwLockReadGuard<T, U>,
        OwnedRwLockMappedWriteGuard<T>
    );

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        this.0.lock()
    }
}

guard! {
    /// Exclusive access to a part of the value of an [`RwLock`] in an `Arc`; see
    /// [`OwnedRwLockWriteGuard::map`]. It cannot be downgraded.
    mut OwnedRwLockMappedWriteGuard<T, U = T>(WriteAccess<Arc<RwLock<T>>, U>, SendSyncIf<U, U>) -> U
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    remap_methods!(<F, V> &mut: U -> V, OwnedRwLockMappedWriteGuard<T, V>);

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        this.0.lock()
    }
}

// A shared guard gives only `&T`.
impl<T: ?Sized + RefUnwindSafe> RefUnwindSafe for RwLockWriteGuard<'_, T> {}
