//! Blocking calls on the pool: the one adapter under files and the standard streams.

#![forbid(unsafe_code)]
#![cfg_attr(
    not(feature = "fs"),
    expect(dead_code, reason = "only files seek, or make other calls")
)]

mod stream;

use std::io::{Error, Result};

use rt_blocking::Pool;
use rt_core::{Handle, JoinError, driver};

pub(crate) use self::stream::{DEFAULT_MAX_CHUNK, Device, Offloaded};

/// Lends the current runtime's blocking pool.
///
/// # Panics
/// Outside a runtime.
pub(crate) fn with_pool<R>(submit: impl FnOnce(&Pool) -> R) -> R {
    let mut submit = Some(submit);
    let mut on =
        |runtime: &Handle| submit.take().expect("called once")(driver::blocking_pool(runtime));
    driver::with_current(|runtime, _| on(runtime)).unwrap_or_else(|| on(&Handle::current()))
}

/// Makes one blocking call on the pool. Dropping the future does not stop it.
pub(crate) async fn call<T: Send + 'static>(
    operation: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    with_pool(|pool| pool.spawn(operation)).await.map_err(never_ran)?
}

/// Why a job gave no result.
pub(crate) fn never_ran(error: JoinError) -> Error {
    if error.is_cancelled() {
        Error::other("the runtime has shut down, and its blocking pool takes no more work")
    } else {
        Error::other(format!("the blocking pool could not make the call: {error}"))
    }
}
