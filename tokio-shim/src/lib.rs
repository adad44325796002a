#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub use rt::*;

/// Code that is generic over an owned guard compiles, as it does on Tokio.
///
/// ```
/// use tokio::sync::OwnedRwLockReadGuard as Guard;
///
/// fn first<T, A, B>(pair: Guard<T, (A, B)>) -> Guard<T, A> {
///     Guard::map(pair, |pair| &pair.0)
/// }
/// ```
#[cfg(all(doctest, feature = "sync"))]
mod generic_guards {}
