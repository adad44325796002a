//! The current runtime, lent without the write to shared memory that cloning its handle would cost.

#![forbid(unsafe_code)]

use rt_core::{Handle, driver};

/// Lends the current runtime to `read`, which must not enter or leave one.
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
