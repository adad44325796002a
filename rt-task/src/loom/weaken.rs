//! Loom's atomics, with a switch that weakens one ordering, for `scripts/weaken`.
//!
//! With `RT_LOOM_SITES` set, each place that uses an ordering above `Relaxed` is printed. With
//! `RT_LOOM_WEAKEN=file:line:column`, that place uses `Relaxed`, or skips its fence.

use std::collections::HashSet;
use std::io::Write;
use std::panic::Location;
pub use std::sync::atomic::Ordering;
use std::sync::{LazyLock, Mutex};

#[track_caller]
fn weaken(order: Ordering) -> Ordering {
    static LISTING: LazyLock<bool> = LazyLock::new(|| std::env::var("RT_LOOM_SITES").is_ok());
    static TARGET: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var("RT_LOOM_WEAKEN").ok());
    static SEEN: LazyLock<Mutex<HashSet<&Location<'_>>>> = LazyLock::new(Mutex::default);

    let site = Location::caller();
    if order == Ordering::Relaxed {
        return order;
    }
    if *LISTING && SEEN.lock().unwrap().insert(site) {
        // Not `eprintln!`, which the test harness would capture.
        std::io::stderr().write_all(format!("\nordering at {site}\n").as_bytes()).unwrap();
    }
    match &*TARGET {
        Some(target) if target.starts_with(site.file()) && *target == site.to_string() => {
            Ordering::Relaxed
        }
        _ => order,
    }
}

#[track_caller]
pub fn fence(order: Ordering) {
    if weaken(order) != Ordering::Relaxed {
        loom::sync::atomic::fence(order);
    }
}

macro_rules! forward {
    ($value:ty: $($method:ident)*) => {$(
        #[track_caller]
        pub fn $method(&self, value: $value, order: Ordering) -> $value {
            self.0.$method(value, weaken(order))
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$param:ident>)?, $value:ty $(, $($method:ident)*)?) => {
        #[derive(Debug, Default)]
        pub struct $name$(<$param>)?(loom::sync::atomic::$name$(<$param>)?);

        impl$(<$param>)? $name$(<$param>)? {
            #[track_caller]
            pub fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$name::new(value))
            }

            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                self.0.load(weaken(order))
            }

            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                self.0.store(value, weaken(order));
            }

            forward!($value: swap $($($method)*)?);

            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.0.compare_exchange(current, new, weaken(success), weaken(failure))
            }

            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
            pub fn try_update(
                &self,
                success: Ordering,
                failure: Ordering,
                next: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                self.0.try_update(weaken(success), weaken(failure), next)
            }

            #[track_caller]
            pub fn update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut next: impl FnMut($value) -> $value,
            ) -> $value {
                self.try_update(success, failure, |value| Some(next(value))).unwrap()
            }

            pub fn into_inner(self) -> $value {
                self.0.into_inner()
            }
        }
    };
}

macro_rules! integers {
    ($($name:ident $value:ty),*) => {$(
        atomic!($name, $value, fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_min fetch_max);

        impl $name {
            /// Checks that every other access happened before this one.
            #[track_caller]
            pub fn with_mut<R>(&mut self, access: impl FnOnce(&mut $value) -> R) -> R {
                self.0.with_mut(access)
            }
        }
    )*};
}

atomic!(AtomicBool, bool, fetch_and fetch_or);
atomic!(AtomicPtr<T>, *mut T);
integers!(AtomicU8 u8, AtomicU32 u32, AtomicU64 u64, AtomicUsize usize, AtomicIsize isize);
