//! The pool's public methods.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use std::{fmt, io};

use rt_task::JoinHandle;

use crate::config::PoolConfig;
use crate::shared::{Queued, Shared};
use crate::threads::Routine;

/// A pool of threads for calls that block.
///
/// Dropping it [closes](Self::close) it and waits for its threads. It does not wait on one of those
/// threads, or after a [`join`](Self::join) that ran out of time.
pub struct Pool {
    shared: Arc<Shared>,
    /// Whether the drop can skip its `join`, because one has finished or has timed out.
    waited: AtomicBool,
}

impl Pool {
    pub(crate) fn with_config(config: PoolConfig) -> Self {
        Self { shared: Arc::new(Shared::new(config)), waited: AtomicBool::new(false) }
    }

    /// Runs `f` on one of the pool's threads, and returns at once even if all of them are busy.
    ///
    /// The job has its caller's [priority](rt_task::priority()). Queued jobs start in order of
    /// that, but the oldest of a lower one is passed by no more than 15, or 16 if all three
    /// priorities are waiting.
    ///
    /// The handle gives an error if `f` panics, if the job is aborted before it starts, if the pool
    /// [closes](Self::close) with no room for it, or if the OS refuses a thread and the pool has
    /// none that runs jobs. Dropping the handle lets the job run on.
    #[track_caller]
    pub fn spawn<F, R>(&self, f: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let (job, handle) = rt_task::job(f);
        self.shared.submit(Queued::Job { job, mandatory: false });
        handle
    }

    /// Like [`spawn`](Self::spawn), but the job runs even if the pool closes while it waits for the
    /// cap: for work that was promised, such as an accepted write. A pool that is already closed
    /// cancels it.
    #[track_caller]
    pub fn spawn_mandatory<F, R>(&self, f: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let (job, handle) = rt_task::job(f);
        self.shared.submit(Queued::Job { job, mandatory: true });
        handle
    }

    /// Runs `f` at once on a thread of its own, idle or new, which is outside the cap. A later
    /// [`close`](Self::close) does not cancel it. It is no job, so the pool may be idle while it
    /// runs.
    ///
    /// # Errors
    ///
    /// If the pool is closed or the OS refuses a thread. `f` has then been dropped, uncalled.
    pub fn start(&self, f: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.shared.start(Routine { work: Box::new(f), is_exempt: true })
    }

    /// Like [`start`](Self::start), but `f` counts towards the cap unless a thread is
    /// [spare](crate::Builder::spare_threads), and at the cap it waits its turn among the jobs. It
    /// may still be dropped uncalled, if the OS then refuses a thread.
    ///
    /// # Errors
    ///
    /// As for `start`.
    pub fn start_within_cap(&self, f: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.shared.start(Routine { work: Box::new(f), is_exempt: false })
    }

    /// Calls `f`, and lets it submit from this thread even if the pool is closed. The caller must
    /// not let a [`join`](Self::join) begin meanwhile, unless it is one of the pool's threads.
    pub fn admit_during<R>(&self, f: impl FnOnce() -> R) -> R {
        self.shared.admit_during(f)
    }

    /// Whether no job is queued or running. If so, the caller sees all that the jobs did.
    pub fn is_idle(&self) -> bool {
        self.shared.jobs.all_ended()
    }

    /// How many threads count towards the cap, busy or not.
    pub fn threads(&self) -> usize {
        self.shared.capped(&self.shared.threads.lock())
    }

    /// How many of those have nothing to run.
    pub fn idle_threads(&self) -> usize {
        let threads = self.shared.threads.lock();
        (threads.live - threads.routines).saturating_sub(threads.jobs().len())
    }

    /// How many jobs have not started, with the calls of
    /// [`start_within_cap`](Self::start_within_cap) that wait among them.
    pub fn queued(&self) -> usize {
        self.shared.queue.len()
    }

    /// The jobs that are running.
    pub fn running(&self) -> Vec<rt_task::TaskInfo> {
        self.shared.threads.lock().jobs()
    }

    /// Whether this pool started the calling thread.
    pub fn owns_current_thread(&self) -> bool {
        self.shared.owns_current_thread()
    }

    /// Refuses new jobs, and lets each thread end when it has nothing left to run. Queued jobs that
    /// the cap has room for still run, as do mandatory ones; the rest are cancelled. It does not
    /// wait.
    pub fn close(&self) {
        self.shared.close();
    }

    /// Closes the pool, then waits for every thread but the caller's own and joins it. Gives false
    /// if `deadline` comes first. The deadline does not bound the destructors of the threads'
    /// locals.
    ///
    /// It may be called again, and from several threads. The pool's own threads do not wait for
    /// each other here, and one that is already running its thread-locals' destructors gets false
    /// at once.
    pub fn join(&self, deadline: Option<Instant>) -> bool {
        self.close();
        let joined = self.shared.join(deadline);
        self.waited.store(!joined || !self.owns_current_thread(), Relaxed);
        joined
    }
}

impl Default for Pool {
    fn default() -> Self {
        Self::with_config(PoolConfig::default())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.owns_current_thread() {
            self.close();
        } else if !*self.waited.get_mut() {
            self.join(None);
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("max_threads", &self.shared.config.max_threads)
            .field("is_idle", &self.is_idle())
            .finish_non_exhaustive()
    }
}
