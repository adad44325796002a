//! The primitives of an ordinary build.

pub use std::hint::spin_loop;
pub use std::sync::{Arc, OnceLock, RwLock, RwLockReadGuard, atomic};
pub use std::{alloc, sync as std_sync, thread};

pub use crate::spawner::spawn_thread;

/// [`std::cell::UnsafeCell`] with loom's interface, which shows it each access.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct UnsafeCell<T: ?Sized>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    /// Wraps `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    /// Unwraps the value.
    #[inline(always)]
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T: ?Sized> UnsafeCell<T> {
    /// Lends a pointer for reading.
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    /// Lends a pointer for writing.
    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Defines one function as `const`, except under loom, whose constructors are not.
#[doc(hidden)]
#[macro_export]
macro_rules! __const_fn {
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        $(#[$attribute])* $visibility const fn $($rest)*
    };
}

/// [`std::thread_local!`] with `const` initialisers. Use only `with`, which loom's keys have too.
#[doc(hidden)]
#[macro_export]
macro_rules! __thread_local {
    ($($statics:tt)*) => { ::std::thread_local! { $($statics)* } };
}
