//! Running an I/O future: in its runtime, on that runtime's pool, or for a caller who waits.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io;
use std::pin::pin;

use rt_core::Handle;

use crate::api::runtime::inside;
use crate::api::status::*;
use crate::boundary::Result;
use crate::wait::{Home, Timeout};

/// Has what `future` opens belong to `runtime`, whichever thread polls it.
pub(super) async fn within<F: Future>(runtime: &Handle, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| inside(runtime, || future.as_mut().poll(cx))).await
}

/// Makes one call on the blocking pool. Dropping the future does not stop it.
pub(super) async fn on_pool<T: Send + 'static>(
    runtime: &Handle,
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let ended = runtime.spawn_blocking(job).await;
    Ok(ended.map_err(|error| if error.is_cancelled() { RT_E_SHUTDOWN } else { RT_E_FAILED })??)
}

/// For a function that waits with no op. A timeout cancels `future`.
#[inline]
pub(super) fn wait_for<T>(
    home: Home,
    timeout_ns: i64,
    future: impl Future<Output = Result<T>>,
) -> Result<T> {
    Timeout::new(timeout_ns)?.wait(home, future)?
}
