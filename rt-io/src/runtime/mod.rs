//! Access to the current runtime, and ways to end a wait when it shuts down.

#![forbid(unsafe_code)]

#[cfg(all(any(unix, windows), feature = "fs"))]
pub(crate) mod interrupt;
#[cfg(all(any(unix, windows), any(feature = "fs", feature = "io-std")))]
pub(crate) mod shutdown;

use rt_core::{Handle, driver};

/// Lends the current runtime to `read`, which must not enter or leave one. Unlike cloning its handle,
/// this writes no shared memory.
///
/// # Panics
/// Outside a runtime.
#[inline]
#[track_caller]
pub(crate) fn with_runtime<R>(read: impl FnOnce(&Handle) -> R) -> R {
    match driver::with_current(|runtime, _| read(runtime)) {
        Some(result) => result,
        None => no_runtime(),
    }
}

#[cold]
#[track_caller]
fn no_runtime() -> ! {
    Handle::current();
    unreachable!("that panics outside a runtime")
}
