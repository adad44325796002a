//! What an `rt_runtime` points to, and which thread may run it.

#![forbid(unsafe_code)]

pub(crate) mod affinity;
pub(crate) mod clock;
pub(crate) mod registry;
pub(crate) mod threads;

use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rt_core::{Handle, RuntimeFlavor, RuntimeId, driver};

use self::affinity::Affinity;
use self::clock::Epoch;
use self::threads::this_thread;
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::status::RT_E_SHUTDOWN;

/// A scheduler, with its timers, its sockets and its pool for blocking jobs.
#[doc(alias = "rt_runtime")]
pub struct Runtime {
    pub(crate) core: rt_core::Runtime,
    pub(crate) epoch: Epoch,
    pub(crate) affinity: Affinity,
    /// Shutdown has begun.
    pub(crate) closed: AtomicBool,
    /// A shutdown has timed out, or is still waiting for threads to end.
    pub(crate) shutdown_pending: AtomicBool,
    /// The thread that made the runtime, or else that last ticked it.
    driving_thread: AtomicU64,
    /// An event loop drives the runtime, and expects tasks on no other thread.
    has_event_loop: AtomicBool,
    pub(crate) descriptor: OnceLock<File>,
}

impl Runtime {
    pub(crate) fn new(core: rt_core::Runtime) -> Self {
        Self {
            core,
            epoch: Epoch::new(),
            affinity: Affinity::new(),
            closed: false.into(),
            shutdown_pending: false.into(),
            driving_thread: this_thread().into(),
            has_event_loop: false.into(),
            descriptor: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> RuntimeId {
        self.core.handle().id()
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// The runtime's handle, until shutdown begins.
    #[inline]
    pub(crate) fn open_handle(&self) -> Result<&Handle> {
        ensure(!self.is_closed(), RT_E_SHUTDOWN).map(|()| self.core.handle())
    }

    pub(crate) fn is_current_thread(&self) -> bool {
        self.core.handle().runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    /// Whether this thread should run this runtime's tasks while it waits. `runtime_id` is the
    /// runtime that the awaited future needs in order to finish. Channels and locks need none.
    pub(crate) fn is_driven_for(&self, runtime_id: Option<RuntimeId>) -> bool {
        if !self.is_current_thread() || self.is_closed() {
            return false;
        }
        if self.driving_thread.load(Relaxed) == this_thread() || self.affinity.is_here() {
            return runtime_id.is_none() || runtime_id == Some(self.id());
        }
        runtime_id == Some(self.id())
            && !self.has_event_loop.load(Relaxed)
            && !self.core.handle().owns_current_thread()
    }

    /// Notes that an event loop on this thread runs the tasks, so that no other thread's wait does.
    pub(crate) fn attach_event_loop(&self) -> Result<()> {
        ensure(self.is_current_thread(), Invalid::MultiThread)?;
        self.open_handle()?;
        ensure(!self.affinity.is_elsewhere(), Invalid::FibersElsewhere)?;
        self.driving_thread.store(this_thread(), Relaxed);
        self.has_event_loop.store(true, Relaxed);
        Ok(())
    }
}

/// Runs `run` with `handle` as the current runtime. Entering costs an atomic increment, so it is
/// skipped if that is current already, as it is in a task.
#[inline]
pub(crate) fn in_runtime<R>(handle: &Handle, run: impl FnOnce() -> R) -> R {
    let is_current = driver::with_current(|current, _| current.id() == handle.id());
    let _entered = (is_current != Some(true)).then(|| handle.enter());
    run()
}

/// Whether this thread is running as a worker of that runtime, which therefore cannot end
/// meanwhile.
#[inline]
pub(crate) fn is_on_worker(runtime_id: Option<RuntimeId>) -> bool {
    driver::with_current(|current, worker| worker.and(Some(current.id())) == runtime_id)
        == Some(true)
}
