//! What a pool and its threads share, and how jobs get from one to the other.
//!
//! The *cap* is `max_threads`, the limit on threads that run jobs.

mod closing;
mod run_loop;

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use rt_task::loom::{Condvar, Mutex, MutexGuard, spawn_thread, thread};
use rt_task::park::Spinner;
use rt_task::spin::SpinLock;
use rt_task::{Job, Priority};

use crate::config::PoolConfig;
use crate::job_count::JobCount;
use crate::queue::PriorityQueue;
use crate::search::{Search, Searcher};
use crate::threads::{Mailbox, Routine, ThreadCommand, ThreadTable};

rt_task::loom::thread_local! {
    /// The `id` of the pool that started this thread, or zero.
    static OWNER: Cell<u64> = const { Cell::new(0) };
}

pub(crate) enum Queued {
    Job {
        job: Job,
        /// Whether it runs even if it is waiting for the cap when the pool closes.
        mandatory: bool,
    },
    /// It counts as a job until it starts.
    Routine(Routine),
}

pub(crate) struct Shared {
    id: u64,
    pub(crate) config: PoolConfig,
    pub(crate) jobs: JobCount,
    pub(crate) queue: PriorityQueue<Queued>,
    search: Search,
    /// Decides how long the thread that has [`Searcher::Spinning`] spins. It is shared, so that
    /// each new thread need not learn again whether spinning pays.
    spinner: CachePadded<SpinLock<Spinner>>,
    pub(crate) threads: Mutex<ThreadTable>,
    /// Signalled, for `join`, when a thread exits, or jobs are cancelled or fail without running.
    progress: Condvar,
    /// Held while joining the last thread, so that a second `join` cannot return ahead of the
    /// first.
    reaping: Mutex<()>,
}

impl Shared {
    #[inline(always)]
    pub(crate) fn new(config: PoolConfig) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            config,
            jobs: JobCount::new(),
            queue: PriorityQueue::new(),
            search: Search::new(),
            spinner: CachePadded::default(),
            threads: Mutex::new(ThreadTable::default()),
            progress: Condvar::new(),
            reaping: Mutex::new(()),
        }
    }

    pub(crate) fn owns_current_thread(&self) -> bool {
        OWNER.with(Cell::get) == self.id
    }

    /// The threads that count towards the cap.
    pub(crate) fn capped(&self, threads: &ThreadTable) -> usize {
        threads.live - threads.routines + self.capped_routines(threads)
    }

    /// The routines that are neither exempt nor on spare threads.
    fn capped_routines(&self, threads: &ThreadTable) -> usize {
        (threads.routines - threads.exempt).saturating_sub(self.config.spare_threads)
    }

    /// Whether no thread is asleep, and the cap allows no other.
    fn is_full(&self, threads: &ThreadTable) -> bool {
        threads.sleepers.is_empty() && self.capped(threads) >= self.config.max_threads
    }

    /// Queues a job, or cancels it if the pool is closed.
    pub(crate) fn submit(self: &Arc<Self>, queued: Queued) {
        if !self.jobs.admit() {
            if !self.admits_current_thread() {
                return;
            }
            self.jobs.admit_anyway();
        }
        self.enqueue(queued);
    }

    fn push(&self, queued: Queued) {
        let priority = match &queued {
            Queued::Job { job, .. } => job.info().priority,
            Queued::Routine(_) => Priority::Normal,
        };
        self.queue.push(priority, queued);
    }

    fn enqueue(self: &Arc<Self>, admitted: Queued) {
        self.push(admitted);
        self.search.after_push();
        if self.search.is_closed() {
            self.cancel_over_cap();
        } else {
            self.ensure_searcher();
        }
    }

    pub(crate) fn start(self: &Arc<Self>, routine: Routine) -> io::Result<()> {
        // A `close` that this misses has yet to take the lock, so its `join` sees the thread.
        let threads = self.threads.lock();
        if self.search.is_closed() && !self.admits_current_thread() {
            return Err(io::Error::other("the pool is closed, and starts no more work"));
        }
        let has_spare = threads.routines - threads.exempt < self.config.spare_threads;
        if !routine.is_exempt && !has_spare && self.is_full(&threads) {
            self.jobs.admit_anyway();
            drop(threads);
            self.enqueue(Queued::Routine(routine));
            return Ok(());
        }
        self.dispatch(threads, ThreadCommand::Run(routine))
            .inspect_err(|error| self.handle_spawn_failure(error))
    }

    /// Notifies a thread, unless one is searching already.
    fn ensure_searcher(self: &Arc<Self>) {
        if self.search.try_notify() {
            self.notify();
        }
    }

    /// Wakes or spawns a thread for a `Searcher::Notified` that the caller has taken.
    fn notify(self: &Arc<Self>) {
        let search = ThreadCommand::Search(self.jobs.progress());
        let mut threads = self.threads.lock();
        if self.is_full(&threads) {
            if std::mem::replace(&mut threads.notify_pending, true) {
                self.search.stop(Searcher::Notified);
            }
        } else if let Err(error) = self.dispatch(threads, search) {
            // Giving the role up lets the next job ask the OS again.
            self.search.stop(Searcher::Notified);
            self.handle_spawn_failure(&error);
        }
    }

    /// Hands `command` to a sleeper, or else to a new thread.
    fn dispatch(
        self: &Arc<Self>,
        mut threads: MutexGuard<'_, ThreadTable>,
        command: ThreadCommand,
    ) -> io::Result<()> {
        let (routines, exempt) = match &command {
            ThreadCommand::Run(routine) => (1, usize::from(routine.is_exempt)),
            _ => (0, 0),
        };
        threads.routines += routines;
        threads.exempt += exempt;
        let sleeper = threads.sleepers.pop();
        threads.live += usize::from(sleeper.is_none());
        drop(threads);
        let mailbox = sleeper.map_or_else(|| self.start_thread(), Ok).inspect_err(|_| {
            let mut threads = self.threads.lock();
            threads.live -= 1;
            threads.routines -= routines;
            threads.exempt -= exempt;
            // The thread that could not be spawned may have been what filled the cap.
            if std::mem::take(&mut threads.notify_pending) {
                self.search.stop(Searcher::Notified);
            }
        })?;
        mailbox.send(command);
        Ok(())
    }

    /// The thread waits for its first command, and so cannot exit before it is registered.
    fn start_thread(self: &Arc<Self>) -> io::Result<Arc<Mailbox>> {
        let mut name = None;
        rt_task::contain(|| name = Some((self.config.thread_name)()));
        let name =
            name.ok_or_else(|| io::Error::other("the function that names threads panicked"))?;
        if name.as_bytes().contains(&0) {
            let reason = format!("the thread name {name:?} has a NUL in it");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        let mut builder = thread::Builder::new().name(name);
        if let Some(bytes) = self.config.stack_size {
            builder = builder.stack_size(bytes);
        }
        let mailbox = Arc::new(Mailbox::new());
        let (shared, own_mailbox) = (self.clone(), mailbox.clone());
        let mut spawn =
            Some(|| spawn_thread(builder, move || run_loop::run(&shared, &own_mailbox)));
        let mut thread = None;
        let mut once = || thread = thread.take().or_else(|| spawn.take().map(|spawn| spawn()));
        rt_task::contain(|| (self.config.around_spawn)(&mut once));
        let thread =
            thread.ok_or_else(|| io::Error::other("`around_spawn` started no thread"))??;
        self.threads.lock().register(thread, mailbox.clone());
        Ok(mailbox)
    }

    /// After the OS refused a thread: queued jobs wait for a live one or, with none, fail.
    ///
    /// A live thread finds them because it reads the queue before it sleeps, exits or starts a
    /// routine. One that fell asleep since the failure is woken here. One that has a routine may
    /// never be free.
    #[cold]
    fn handle_spawn_failure(&self, error: &io::Error) {
        let mut threads = self.threads.lock();
        let mut stranded = Vec::new();
        if threads.live == threads.routines {
            stranded.extend(std::iter::from_fn(|| self.queue.pop()));
        } else if !threads.sleepers.is_empty() && self.search.try_notify() {
            threads
                .sleepers
                .pop()
                .expect("checked above")
                .send(ThreadCommand::Search(self.jobs.progress()));
        }
        drop(threads);
        for queued in stranded {
            match queued {
                Queued::Job { job, .. } => job.fail(error),
                Queued::Routine(routine) => rt_task::contain(|| drop(routine)),
            }
            self.jobs.end();
        }
        self.report_ended_jobs();
    }

    /// Tells whoever waits for idleness about jobs that ended without being run.
    fn report_ended_jobs(&self) {
        self.report_if_idle();
        let _roster = self.threads.lock();
        self.progress.notify_all();
    }

    fn report_if_idle(&self) {
        if self.jobs.all_ended() {
            rt_task::contain(&self.config.on_idle);
        }
    }
}
