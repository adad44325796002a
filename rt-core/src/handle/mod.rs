//! A shared reference to a runtime.

pub(crate) mod context;

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::{error, fmt};

use rt_task::park::Driving;
use rt_task::{JoinHandle, Priority, PriorityGuard, Reseeded, box_if_large};

use self::context::EnterGuard;
use crate::scheduler::Scheduler;
use crate::scheduler::config::RuntimeFlavor;
use crate::scheduler::lease::Lease;
use crate::scheduler::rng::Stream;
use crate::worker::block_on::{Role, block_on};
use crate::worker::{self, submit};

/// A value of which each runtime has one. It is dropped with the runtime's last [`Handle`].
pub trait Service: Send + Sync + Sized + 'static {
    /// Makes the value. It must not ask for another service, and to keep the runtime it must use
    /// [`Handle::downgrade`], or neither would ever be freed.
    fn open(runtime: &Handle) -> Self;
}

/// Spawns onto a runtime from anywhere.
///
/// A handle does not keep the runtime running. It stays safe to use after shutdown, when what it
/// spawns resolves as cancelled.
#[derive(Clone)]
pub struct Handle {
    pub(crate) scheduler: Lease<Scheduler>,
    /// The priority of what it spawns. With `None`, that inherits the spawner's.
    pub(crate) priority: Option<Priority>,
}

impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl Handle {
    pub(crate) fn lease(scheduler: Arc<Scheduler>) -> Self {
        Self { scheduler: Lease::new(scheduler), priority: None }
    }

    /// A handle that gives `priority` to the tasks and blocking jobs that it spawns, and to what is spawned
    /// inside its [`enter`](Self::enter) and [`block_on`](Self::block_on). Any other handle gives them
    /// the caller's.
    ///
    /// ```
    /// use rt_core::{Priority, Runtime, priority};
    ///
    /// let runtime = Runtime::new()?;
    /// let queries = runtime.handle().with_priority(Priority::Low);
    /// assert_eq!(runtime.block_on(queries.spawn(async { priority() }))?, Priority::Low);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[must_use]
    pub fn with_priority(&self, priority: Priority) -> Self {
        Self { scheduler: self.scheduler.clone(), priority: Some(priority) }
    }

    #[inline(always)]
    fn lend_priority(&self) -> Option<PriorityGuard> {
        self.priority.map(PriorityGuard::new)
    }

    /// The runtime that this thread is inside.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    #[track_caller]
    pub fn current() -> Self {
        match Self::try_current() {
            Ok(handle) => handle,
            Err(_) => context::no_runtime(),
        }
    }

    /// The runtime that this thread is inside, or an error if there is none.
    #[inline]
    pub fn try_current() -> Result<Self, TryCurrentError> {
        context::with_handle(Self::clone).ok_or(TryCurrentError(()))
    }

    /// Makes this the thread's current runtime until the guard drops, for `spawn` and for making
    /// timers and sockets. It runs no tasks.
    ///
    /// # Panics
    /// A guard panics if it is dropped before one that was made after it.
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard::new(self)
    }

    /// Spawns a task on this runtime. See [`spawn`](crate::spawn).
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let _priority = self.lend_priority();
        box_if_large!(future: F => submit::spawn(&self.scheduler, future))
    }

    /// Like [`spawn`](Self::spawn), but gives the future back if shutdown has begun.
    ///
    /// `keep` gets the handle before the task can run, so it can store it where the task will look.
    /// It must neither block nor use the runtime: shutdown waits for it.
    #[inline]
    #[track_caller]
    pub fn try_spawn<F>(&self, future: F, keep: impl FnOnce(JoinHandle<F::Output>)) -> Result<(), F>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let _priority = self.lend_priority();
        submit::try_spawn(&self.scheduler, future, keep)
    }

    /// Runs a closure on this runtime's blocking pool. See [`spawn_blocking`](crate::spawn_blocking).
    #[inline]
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, func: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let _priority = self.lend_priority();
        self.scheduler.pool.spawn(func)
    }

    /// Runs a future to completion on this thread, inside the runtime.
    ///
    /// Unlike [`Runtime::block_on`](crate::Runtime::block_on) it runs no tasks, timers or sockets.
    /// On `current_thread`, those move only while another thread is in the runtime's own `block_on`.
    ///
    /// # Panics
    /// Inside a task or another `block_on`, or if the future panics.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        box_if_large!(future: F => self.block_on_as(Role::Wait, pin!(Some(future))))
    }

    #[track_caller]
    pub(crate) fn block_on_as<F: Future>(
        &self,
        role: Role,
        future: Pin<&mut Option<F>>,
    ) -> F::Output {
        let _inside = self.enter_to_drive();
        block_on(&self.scheduler, role, future)
    }

    #[track_caller]
    pub(crate) fn enter_to_drive(&self) -> (EnterGuard<'_>, Driving, Option<Reseeded>) {
        let Some(driving) = Driving::begin() else {
            panic!(
                "cannot call `block_on` inside a task or another `block_on`: `.await` the future, or \
                 move the call into `spawn_blocking` or `block_in_place`"
            )
        };
        (self.enter(), driving, self.scheduler.seed_thread(Stream::BlockOn))
    }

    /// Which scheduler the runtime has.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        self.scheduler.config.flavor
    }

    /// An id that no other runtime in the process has.
    #[inline]
    pub fn id(&self) -> RuntimeId {
        RuntimeId(self.scheduler.id)
    }

    /// The name given to [`Builder::name`](crate::Builder::name).
    pub fn name(&self) -> Option<&str> {
        self.scheduler.config.name.as_deref()
    }

    /// Whether this thread is one that the runtime's shutdown waits for: it holds a worker, belongs
    /// to the blocking pool, or is dropping the runtime's tasks.
    pub fn owns_current_thread(&self) -> bool {
        worker::index_in(&self.scheduler).is_some() || self.scheduler.waits_for_current_thread()
    }

    /// A reference that does not keep the runtime's memory, for values stored in the runtime.
    pub fn downgrade(&self) -> WeakHandle {
        WeakHandle(self.scheduler.downgrade())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("id", &self.scheduler.id)
            .field("flavor", &self.runtime_flavor())
            .field("workers", &self.scheduler.workers.len())
            .finish()
    }
}

/// See [`Handle::downgrade`].
#[derive(Clone, Debug)]
pub struct WeakHandle(pub(crate) Weak<Scheduler>);

impl WeakHandle {
    /// Whether the runtime or any of its handles is left.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// The handle, unless the runtime and all of its handles are gone.
    pub fn upgrade(&self) -> Option<Handle> {
        self.0.upgrade().map(Handle::lease)
    }
}

/// Names a runtime or a `LocalSet`.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct RuntimeId(pub(crate) u64);

impl fmt::Display for RuntimeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The thread is not inside a runtime.
#[derive(Debug)]
pub struct TryCurrentError(());

impl TryCurrentError {
    /// Always true: that is the only way to fail.
    pub fn is_missing_context(&self) -> bool {
        true
    }

    /// Always false: the context can be read even while its thread exits.
    pub fn is_thread_local_destroyed(&self) -> bool {
        false
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(context::NO_RUNTIME)
    }
}

impl error::Error for TryCurrentError {}
