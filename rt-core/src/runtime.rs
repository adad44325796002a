//! The owner of a runtime.

#![forbid(unsafe_code)]

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rt_task::{JoinHandle, box_if_large};

use crate::diagnostics::metrics::RuntimeMetrics;
use crate::handle::Handle;
use crate::handle::context::EnterGuard;
use crate::scheduler::shutdown::shut_down;
use crate::worker::block_on::{Role, tick};
use crate::worker::submit;

/// A scheduler, its timers and sockets, and its blocking pool.
///
/// # Shutdown
/// Dropping a runtime shuts it down, in this order:
///
/// 1. New tasks are refused: their handles resolve as cancelled.
/// 2. Every unfinished task is dropped. Blocking jobs are cancelled if they are queued because the
///    pool is at [`max_blocking_threads`](crate::Builder::max_blocking_threads).
/// 3. The other jobs are waited for, even if they have not started. Their socket I/O fails, and their
///    timers fire for one more second. After that, a wait for a timer ends the job as cancelled.
/// 4. Threads are joined and descriptors closed.
///
/// On one of the runtime's own threads the drop starts this and returns. Anywhere else it waits,
/// without limit; [`shutdown_timeout`](Self::shutdown_timeout) sets one.
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
    /// The owner has chosen how long to wait, so the drop does not wait again.
    waited: AtomicBool,
}

impl Runtime {
    pub(crate) fn owning(handle: Handle) -> Self {
        Self { handle, waited: AtomicBool::new(false) }
    }

    /// A handle that can be cloned and sent to other threads.
    #[inline]
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Spawns a task on this runtime. See [`spawn`](crate::spawn).
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        box_if_large!(future: F => submit::spawn(&self.handle.scheduler, future))
    }

    /// Runs a closure on the blocking pool. See [`spawn_blocking`](crate::spawn_blocking).
    #[inline]
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, func: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.handle.spawn_blocking(func)
    }

    /// Runs a future to completion on this thread, inside the runtime.
    ///
    /// On `current_thread` this also runs the runtime's tasks, which stand still at other times. If
    /// several threads call it at once, one of them does that. On `multi_thread` the calling thread
    /// is not a worker, so what it spawns and wakes crosses to another core: put fine-grained work
    /// in a task.
    ///
    /// # Panics
    /// Inside a task or another `block_on`, or if the future panics.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        box_if_large!(future: F => self.handle.block_on_as(Role::Drive, pin!(Some(future))))
    }

    /// Makes this the thread's current runtime. See [`Handle::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.handle.enter()
    }

    /// See [`Handle::metrics`].
    pub fn metrics(&self) -> RuntimeMetrics {
        self.handle.metrics()
    }

    /// For a `current_thread` runtime inside another event loop: a descriptor that is readable
    /// whenever [`tick`](Self::tick) has something to do. Watch it; don't read it.
    ///
    /// # Errors
    /// If the OS refuses the descriptor, or the runtime has shut down.
    ///
    /// # Panics
    /// On `multi_thread`.
    #[cfg(unix)]
    #[track_caller]
    pub fn descriptor(&self) -> std::io::Result<std::os::fd::OwnedFd> {
        self.assert_can_be_hosted();
        let scheduler = &self.handle.scheduler;
        let descriptor = scheduler.reactor.descriptor()?;
        scheduler.is_hosted.store(true, Relaxed);
        // It is readable at once, for a first tick.
        scheduler.wake_host();
        Ok(descriptor)
    }

    /// Runs the tasks, timers and sockets that are ready, without waiting, and starts no new task
    /// after about half a millisecond. Returns whether more is ready. It does nothing while another
    /// thread is running the tasks.
    ///
    /// # Panics
    /// On `multi_thread`, or inside a task or `block_on`.
    #[track_caller]
    pub fn tick(&self) -> bool {
        self.assert_can_be_hosted();
        let _inside = self.handle.enter_to_drive();
        tick(&self.handle.scheduler)
    }

    #[track_caller]
    fn assert_can_be_hosted(&self) {
        assert!(
            self.handle.scheduler.is_current_thread(),
            "a `multi_thread` runtime drives itself: use `Builder::new_current_thread`"
        );
    }

    /// Shuts down, waiting at most `duration`. What is left finishes in the background.
    pub fn shutdown_timeout(self, duration: Duration) {
        self.shutdown_within(Some(duration));
    }

    /// Shuts down without waiting for workers or blocking jobs.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }

    /// Shuts down, and returns whether that ended within `timeout`, with every thread joined.
    ///
    /// It can be called again to wait longer. On one of the runtime's own threads it returns false
    /// at once. After any call, dropping the runtime does not wait.
    pub fn shutdown_within(&self, timeout: Option<Duration>) -> bool {
        self.waited.store(true, Relaxed);
        let (may_wait, _context) = (!self.handle.owns_current_thread(), self.handle.enter());
        // A system with no clock has no other threads to wait for either.
        let timeout = timeout.filter(|_| rt_task::clock::EXISTS);
        shut_down(
            &self.handle.scheduler,
            may_wait,
            timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        )
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if !*self.waited.get_mut() {
            self.shutdown_within(None);
        }
    }
}
