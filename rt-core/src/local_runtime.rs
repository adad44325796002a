//! A `current_thread` runtime that stays on one thread, and so can run futures that are not `Send`.

#![forbid(unsafe_code)]

use std::marker::PhantomData;
use std::time::Duration;

use rt_task::{JoinHandle, box_if_large};

use crate::diagnostics::metrics::RuntimeMetrics;
use crate::handle::Handle;
use crate::handle::context::EnterGuard;
use crate::runtime::Runtime;
use crate::worker::submit;

/// Settings for [`Builder::build_local`](crate::Builder::build_local). There are none yet.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LocalOptions {
    _thread: PhantomData<*mut ()>,
}

/// A `current_thread` [`Runtime`] on which [`spawn_local`](crate::spawn_local) needs no `LocalSet`.
///
/// It cannot leave the thread that built it. Its [`Handle`] can, and spawns `Send` futures.
#[derive(Debug)]
pub struct LocalRuntime {
    /// Never lent out: through a `&Runtime`, another thread could run the tasks.
    runtime: Runtime,
    _thread: PhantomData<*mut ()>,
}

impl LocalRuntime {
    pub(crate) fn owning(runtime: Runtime) -> Self {
        Self { runtime, _thread: PhantomData }
    }

    /// A handle that can be cloned and sent to other threads.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Spawns a task that need not be `Send`.
    #[inline]
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        box_if_large!(future: F => submit::spawn_local(&self.handle().scheduler, future))
    }

    /// See [`Runtime::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, func: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.runtime.spawn_blocking(func)
    }

    /// See [`Runtime::block_on`].
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        box_if_large!(future: F => self.runtime.block_on(future))
    }

    /// See [`Runtime::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// See [`Handle::metrics`].
    pub fn metrics(&self) -> RuntimeMetrics {
        self.runtime.metrics()
    }

    /// See [`Runtime::shutdown_timeout`]. Tasks are dropped on this thread before it returns.
    pub fn shutdown_timeout(self, duration: Duration) {
        self.runtime.shutdown_timeout(duration);
    }

    /// See [`Runtime::shutdown_background`]. Tasks are dropped on this thread before it returns.
    pub fn shutdown_background(self) {
        self.runtime.shutdown_background();
    }
}
