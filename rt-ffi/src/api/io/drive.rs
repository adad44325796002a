//! Running an I/O future: in its runtime, on that runtime's pool, or for a caller who waits.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io;
use std::pin::pin;

use rt_core::{Handle, RuntimeId};

use crate::boundary::error::Result;
use crate::boundary::status::*;
use crate::runtime::in_runtime;
use crate::wait::timeout::WaitTimeout;

/// Has what `future` opens belong to `runtime`, whichever thread polls it.
pub(super) async fn poll_in_runtime<F: Future>(runtime: &Handle, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| in_runtime(runtime, || future.as_mut().poll(cx))).await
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
    runtime_id: Option<RuntimeId>,
    timeout_ns: i64,
    future: impl Future<Output = Result<T>>,
) -> Result<T> {
    WaitTimeout::new(timeout_ns)?.wait(runtime_id, future)?
}
