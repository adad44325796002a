//! What keeps a mapped guard from outliving its part.
//!
//! The closure of a `map` from `U` to `V` may return anything that lives as long as the lifetimes
//! in `U` and `V`, such as a local variable that it has captured. So the new guard's type must end
//! with them.
//!
//! | the lifetimes in | a borrowed guard keeps | an owned guard keeps |
//! | --- | --- | --- |
//! | `U`, if that is the lock's value | by [`Within`] | by naming the lock's type, which is invariant |
//! | `U`, if that is a part | by [`Within`] | not at all, so [`remap_methods`] allows none |
//! | `V` | by [`Within`] | by being invariant in `V`: see [`Fixed`] |
//!
//! Tokio's owned guards lack the last two, and crates that are written for it may not compile with
//! them. So the `tokio` shim lifts them, with the feature `unsound-guard-map`.
#![forbid(unsafe_code)]

use std::marker::PhantomData;

/// Keeps a guard that has forgotten its lock's type from outliving its `T`, as a reference cannot.
///
/// The closure of a `map` may return anything that lives as long as `T` does:
///
/// ```compile_fail,E0515
/// use rt_sync::{RwLock, RwLockReadGuard as Guard};
///
/// fn swap<'a, 'b>(guard: Guard<'a, &'b ()>, other: &'b String) -> Guard<'a, String> {
///     Guard::map(guard, move |_| other)
/// }
///
/// fn dangle<'a>(lock: &'a RwLock<&'static ()>) -> Guard<'a, String> {
///     let local = String::new();
///     swap(lock.try_read().unwrap(), &local)
/// }
/// ```
pub(super) type Within<'a, T> = PhantomData<fn() -> &'a T>;

cfg_if::cfg_if! {
    if #[cfg(feature = "unsound-guard-map")] {
        pub(super) use super::macros::map_methods as remap_methods;

        pub(super) type Fixed<V> = PhantomData<fn() -> *const V>;
    } else {
        /// `map_methods`, for an owned guard that may already be of a part, which is called `U`.
        macro_rules! remap_methods {
            ($($signature:tt)*) => { super::macros::map_methods!($($signature)*; U: 'static); };
        }
        pub(super) use remap_methods;

        /// Makes a read guard invariant in `V`, as a write guard is. Otherwise a lifetime that `V`
        /// is contravariant in could be lengthened.
        pub(super) type Fixed<V> = PhantomData<fn() -> *mut V>;
    }
}
