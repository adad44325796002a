//! The guards of a `Mutex`.
#![forbid(unsafe_code)]

use std::sync::Arc;

use super::Mutex;
use super::guarded::{SendSyncIf, WriteAccess};
use super::lifetimes::{Within, remap_methods};
use super::macros::{guard, map_methods};
use crate::permits::Permits;

guard! {
    /// Access to the value of a borrowed [`Mutex`], which is unlocked on drop.
    mut MutexGuard<'a, T>(WriteAccess<&'a Mutex<T>, T>, ()) -> T
}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    map_methods!(<U, F> &mut: T -> U, MappedMutexGuard<'a, U>, erase);

    /// The mutex that this guard holds.
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.0.lock()
    }
}

guard! {
    /// Access to a part of the value of a borrowed [`Mutex`]; see [`MutexGuard::map`].
    mut MappedMutexGuard<'a, T>(WriteAccess<&'a Permits, T>, Within<'a, T>) -> T
}

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    map_methods!(<U, F> &mut: T -> U, MappedMutexGuard<'a, U>);
}

guard! {
    /// Access to the value of a [`Mutex`] in an `Arc`, which is unlocked on drop.
    mut OwnedMutexGuard<T>(WriteAccess<Arc<Mutex<T>>, T>, ()) -> T
}

impl<T: ?Sized> OwnedMutexGuard<T> {
    map_methods!(<U, F> &mut: T -> U, OwnedMappedMutexGuard<T, U>);

    /// The mutex that this guard holds.
    pub fn mutex(this: &Self) -> &Arc<Mutex<T>> {
        this.0.lock()
    }
}

guard! {
    /// Access to a part of the value of a [`Mutex`] in an `Arc`; see [`OwnedMutexGuard::map`].
    mut OwnedMappedMutexGuard<T, U = T>(WriteAccess<Arc<Mutex<T>>, U>, (SendSyncIf<(), T>, SendSyncIf<(), U>)) -> U
}

impl<T: ?Sized, U: ?Sized> OwnedMappedMutexGuard<T, U> {
    remap_methods!(<S, F> &mut: U -> S, OwnedMappedMutexGuard<T, S>);
}
