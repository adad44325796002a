//! Adding a task with a name to a [`JoinSet`].

use std::{fmt, io};

use rt_task::{AbortHandle, JoinHandle, box_if_large};

use crate::handle::Handle;
pub use crate::join_set::JoinSet;
use crate::local_set::LocalSet;
use crate::task_builder::TaskBuilder;

impl<T: 'static> JoinSet<T> {
    /// Starts to build a task for this set, as in `set.build_task().name("reaper").spawn(future)`.
    pub fn build_task(&mut self) -> Builder<'_, T> {
        Builder { set: self, task: TaskBuilder::new() }
    }
}

/// A [`TaskBuilder`] whose task joins a set. Its methods never fail, and panic where the set's do.
pub struct Builder<'a, T> {
    set: &'a mut JoinSet<T>,
    task: TaskBuilder<'a>,
}

fn insert<T: 'static>(
    set: &mut JoinSet<T>,
    task: io::Result<JoinHandle<T>>,
) -> io::Result<AbortHandle> {
    task.map(|task| set.insert(task))
}

impl<'a, T: 'static> Builder<'a, T> {
    /// See [`TaskBuilder::name`].
    pub fn name(self, name: &'a str) -> Self {
        Self { task: self.task.name(name), ..self }
    }

    /// See [`JoinSet::spawn`].
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        box_if_large!(future: F => insert(self.set, self.task.spawn(future)))
    }

    /// See [`JoinSet::spawn_on`].
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, handle: &Handle) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        box_if_large!(future: F => insert(self.set, self.task.spawn_on(future, handle)))
    }

    /// See [`JoinSet::spawn_local`].
    #[track_caller]
    pub fn spawn_local<F>(self, future: F) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + 'static,
    {
        box_if_large!(future: F => insert(self.set, self.task.spawn_local(future)))
    }

    /// See [`JoinSet::spawn_local_on`].
    #[track_caller]
    pub fn spawn_local_on<F>(self, future: F, local_set: &LocalSet) -> io::Result<AbortHandle>
    where
        F: Future<Output = T> + 'static,
    {
        box_if_large!(future: F => insert(self.set, self.task.spawn_local_on(future, local_set)))
    }

    /// See [`JoinSet::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F>(self, f: F) -> io::Result<AbortHandle>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        insert(self.set, self.task.spawn_blocking(f))
    }

    /// See [`JoinSet::spawn_blocking_on`].
    #[track_caller]
    pub fn spawn_blocking_on<F>(self, f: F, handle: &Handle) -> io::Result<AbortHandle>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        insert(self.set, self.task.spawn_blocking_on(f, handle))
    }
}

impl<T> fmt::Debug for Builder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("set", &self.set).field("task", &self.task).finish()
    }
}
