//! The builder of a pool.

use std::fmt;
use std::time::Duration;

use crate::config::PoolConfig;
use crate::pool::Pool;

/// The settings of a [`Pool`]. [`Pool::builder`] gives the defaults.
#[derive(Default)]
#[must_use]
pub struct Builder(PoolConfig);

impl Pool {
    /// The default settings, to change and then [`build`](Builder::build).
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Sets the *cap*: how many jobs may run at once. The default is 512.
    ///
    /// # Panics
    ///
    /// If `max` is zero.
    #[track_caller]
    pub fn max_threads(mut self, max: usize) -> Self {
        assert!(max > 0, "a pool with no threads could run no job: allow at least one");
        self.0.max_threads = max;
        self
    }

    /// Sets how many calls of [`Pool::start_within_cap`] may be running before they count towards
    /// the cap, as for a runtime's workers. The default is none.
    pub fn spare_threads(mut self, spare: usize) -> Self {
        self.0.spare_threads = spare;
        self
    }

    /// Sets how long a thread waits for work before it ends. The default is 10 s.
    pub fn keep_alive(mut self, idle: Duration) -> Self {
        self.0.keep_alive = idle;
        self
    }

    /// Names each new thread by a call to `name`. The default name is `rt-blocking`.
    ///
    /// If `name` panics, or gives a name with a NUL in it, the thread counts as refused by the OS.
    pub fn thread_name_fn(mut self, name: impl Fn() -> String + Send + Sync + 'static) -> Self {
        self.0.thread_name = Box::new(name);
        self
    }

    /// Sets each thread's stack size in bytes. The default is that of [`std::thread::spawn`].
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.0.stack_size = Some(bytes);
        self
    }

    /// Wraps all that each thread does, which `around` runs by calling its argument.
    ///
    /// Jobs depend on the thread, so if `around` returns or panics without making that call, the
    /// thread runs unwrapped.
    pub fn around_thread(
        mut self,
        around: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.0.around_thread = Box::new(around);
        self
    }

    /// Wraps the creation of each thread, on the thread that creates it, to set what the new one
    /// inherits, such as its signal mask. `around` must call its argument, and not use the pool.
    pub fn around_spawn(
        mut self,
        around: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.0.around_spawn = Box::new(around);
        self
    }

    /// Wraps each run of jobs that a thread does between two sleeps, to set what jobs need and the
    /// closures of [`Pool::start`] do not, such as a signal mask. A run may have no job in it.
    ///
    /// As with [`around_thread`](Self::around_thread), the jobs run unwrapped if `around` does not
    /// call its argument.
    pub fn around_jobs(
        mut self,
        around: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.0.around_jobs = Box::new(around);
        self
    }

    /// Calls `notify` after the job that leaves none queued or running, once that job's handle has
    /// resolved.
    ///
    /// It may be called at other times too, and a new job may have come by then, so ask
    /// [`Pool::is_idle`]. It must not block: the next job may be waiting for it to return.
    pub fn on_idle(mut self, notify: impl Fn() + Send + Sync + 'static) -> Self {
        self.0.on_idle = Box::new(notify);
        self
    }

    /// Makes the pool. No thread starts until there is a job.
    pub fn build(self) -> Pool {
        Pool::with_config(self.0)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("max_threads", &self.0.max_threads)
            .field("keep_alive", &self.0.keep_alive)
            .field("stack_size", &self.0.stack_size)
            .finish_non_exhaustive()
    }
}
