//! Spawning a task with a name or a priority.

#![forbid(unsafe_code)]

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use rt_task::spans::Hint;
use rt_task::{JoinHandle, Priority, PriorityGuard, box_if_large};

use crate::builder::Builder;
use crate::diagnostics::names::Registered;
use crate::handle::Handle;
use crate::local_set::LocalSet;
use crate::worker::submit;
use crate::{driver, spawn};

/// Spawns a task with a [`Priority`], or with a name, which dumps, stall reports and timelines show.
///
/// Its methods return `io::Result` as Tokio's do, and never fail. They panic where the function of
/// the same name does.
///
/// ```
/// # rt_core::Runtime::new()?.block_on(async {
/// let task = rt_core::TaskBuilder::new().name("answer").spawn(async { 42 })?;
/// assert_eq!(task.await?, 42);
/// # Ok::<(), std::io::Error>(()) })?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct TaskBuilder<'a> {
    name: Option<&'a str>,
    priority: Option<Priority>,
}

impl Builder {
    /// Starts to build a task, as in `task::Builder::new().name("reaper").spawn(future)`.
    ///
    /// `task::Builder` and `runtime::Builder` are this one type, so that a program can import both
    /// modules with `*`. For a runtime, see [`new_multi_thread`](Self::new_multi_thread).
    #[expect(clippy::new_ret_no_self)]
    pub fn new<'a>() -> TaskBuilder<'a> {
        TaskBuilder::new()
    }
}

impl<'a> TaskBuilder<'a> {
    /// A builder of a task that has no name, and inherits its priority.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the task. Any text will do.
    pub fn name(&self, name: &'a str) -> Self {
        Self { name: Some(name), ..*self }
    }

    /// Gives the task a priority, in place of its spawner's or its handle's. What it spawns inherits that.
    pub fn priority(&self, priority: Priority) -> Self {
        Self { priority: Some(priority), ..*self }
    }

    /// See [`spawn`](crate::spawn).
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        box_if_large!(future: F => {
            let _lent = self.lend(&future, None);
            Ok(spawn::spawn(self.future(future)))
        })
    }

    /// See [`Handle::spawn`].
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, handle: &Handle) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        box_if_large!(future: F => {
            let _lent = self.lend(&future, Some(handle));
            Ok(submit::spawn(&handle.scheduler, self.future(future)))
        })
    }

    /// See [`Handle::try_spawn`].
    #[inline]
    #[track_caller]
    pub fn try_spawn_on<F>(
        self,
        future: F,
        handle: &Handle,
        keep: impl FnOnce(JoinHandle<F::Output>),
    ) -> Result<(), F>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let _lent = self.lend(&future, Some(handle));
        submit::try_spawn(&handle.scheduler, self.future(future), keep)
            .map_err(|refused| refused.future)
    }

    /// See [`spawn_local`](crate::spawn_local).
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(self, future: F) -> io::Result<JoinHandle<F::Output>> {
        box_if_large!(future: F => {
            let _lent = self.lend(&future, None);
            Ok(spawn::spawn_local(self.future(future)))
        })
    }

    /// See [`LocalSet::spawn_local`].
    #[track_caller]
    pub fn spawn_local_on<F>(self, future: F, set: &LocalSet) -> io::Result<JoinHandle<F::Output>>
    where
        F: Future + 'static,
    {
        box_if_large!(future: F => {
            let _lent = self.lend(&future, None);
            Ok(set.spawn_local(self.future(future)))
        })
    }

    /// See [`spawn_blocking`](crate::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking<F, R>(self, function: F) -> io::Result<JoinHandle<R>>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.spawn_blocking_on(function, &Handle::current())
    }

    /// See [`Handle::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking_on<F, R>(self, function: F, handle: &Handle) -> io::Result<JoinHandle<R>>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let (_lent, name) = (self.lend(&function, Some(handle)), self.name.map(Arc::from));
        Ok(handle.scheduler.pool.spawn(move || {
            let _name = name.map(register);
            function()
        }))
    }

    /// Gives the next spawn, which is of `future`, our name and our priority or else `handle`'s.
    #[inline(always)]
    fn lend<F>(&self, future: &F, handle: Option<&Handle>) -> (Option<PriorityGuard>, Hint) {
        let priority = self.priority.or_else(|| handle?.priority);
        (priority.map(PriorityGuard::new), Hint::named(self.name, future))
    }

    fn future<F>(&self, future: F) -> Named<F> {
        Named { future, name: self.name.map(Arc::from), registered: None }
    }
}

/// For the task that is running.
fn register(name: Arc<str>) -> Registered {
    let id = rt_task::id();
    driver::with_current(|runtime, worker| {
        runtime.scheduler.observers.tell(|observer| observer.named(worker, id, &name));
    });
    Registered::new(id, name)
}

pin_project! {
    struct Named<F> {
        #[pin]
        future: F,
        // Until the first poll, when the task's id is known.
        name: Option<Arc<str>>,
        registered: Option<Registered>,
    }
}

impl<F: Future> Future for Named<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        if let Some(name) = this.name.take() {
            *this.registered = Some(register(name));
        }
        this.future.poll(cx)
    }
}
