//! Blocking calls on the pool: the one adapter under files, the standard streams and lookups.

#![forbid(unsafe_code)]

#[cfg(any(feature = "fs", feature = "io-std"))]
#[cfg_attr(not(feature = "fs"), expect(dead_code, reason = "only files seek"))]
mod stream;

use std::io::Error;

use rt_blocking::Pool;
use rt_core::{JoinError, driver};

#[cfg(any(feature = "fs", feature = "io-std"))]
pub(crate) use self::stream::{DEFAULT_MAX_CHUNK, Device, Offloaded};
use crate::context::with_runtime;

/// Lends the current runtime's blocking pool.
///
/// # Panics
/// Outside a runtime.
pub(crate) fn with_pool<R>(submit: impl FnOnce(&Pool) -> R) -> R {
    with_runtime(|runtime| submit(driver::blocking_pool(runtime)))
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
        Err(_) => {
            Error::other("the runtime has shut down, and its blocking pool takes no more work")
        }
    }
}
