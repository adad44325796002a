//! Blocking calls on the pool: what lies under files, the standard streams and lookups.

#![forbid(unsafe_code)]

use std::io::Error;

use rt_core::{JoinError, driver};

/// The most bytes in one read or write. More would save trips to the pool, and cost memory in
/// every stream.
#[cfg(any(feature = "fs", feature = "io-std"))]
pub(crate) const DEFAULT_MAX_CHUNK: usize = 2 << 20;

/// Lends the current runtime's blocking pool.
///
/// # Panics
/// Outside a runtime.
#[cfg(any(feature = "fs", feature = "net"))]
pub(crate) fn with_pool<R>(submit: impl FnOnce(&rt_blocking::Pool) -> R) -> R {
    crate::runtime::with_runtime(|runtime| submit(driver::blocking_pool(runtime)))
}

/// Makes one blocking call on the pool. Dropping the future does not stop it.
#[cfg(any(feature = "fs", feature = "net"))]
pub(crate) async fn call<T: Send + 'static>(
    operation: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> std::io::Result<T> {
    with_pool(|pool| pool.spawn(operation)).await.map_err(never_ran)?
}

/// Why a job gave no result. None of ours panics, so a payload is the OS's reason to refuse a thread.
pub(crate) fn never_ran(error: JoinError) -> Error {
    match error.try_into_panic() {
        Ok(payload) => {
            let cause = payload.downcast_ref().map_or("unknown cause", String::as_str);
            Error::other(format!("the blocking pool had no thread to make the call: {cause}"))
        }
        Err(_) => driver::shutdown_error(),
    }
}
