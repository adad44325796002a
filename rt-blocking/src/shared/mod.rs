//! What a pool and its threads share, and how jobs get from one to the other.

mod closing;
mod life;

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

use crate::Builder;
use crate::jobs::Jobs;
use crate::queue::Queue;
use crate::roster::{Bunk, Order, Roster, Routine};
use crate::search::{Role, Search};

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
    pub(crate) settings: Builder,
    pub(crate) jobs: Jobs,
    pub(crate) queue: Queue<Queued>,
    search: Search,
    /// For the thread that has [`Role::Spinning`]. What one learns of the cost need not be learnt again
    /// by each.
    spinner: CachePadded<SpinLock<Spinner>>,
    pub(crate) roster: Mutex<Roster>,
    /// Signalled, for `join`, when a thread signs off or jobs end on a thread that is not the pool's.
    progress: Condvar,
    /// Held while joining the last thread, so that a second `join` cannot return ahead of the first.
    reaping: Mutex<()>,
}

impl Shared {
    #[inline(always)]
    pub(crate) fn new(settings: Builder) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            settings,
            jobs: Jobs::new(),
            queue: Queue::new(),
            search: Search::new(),
            spinner: CachePadded::default(),
            roster: Mutex::new(Roster::default()),
            progress: Condvar::new(),
            reaping: Mutex::new(()),
        }
    }

    pub(crate) fn owns_current_thread(&self) -> bool {
        OWNER.with(Cell::get) == self.id
    }

    /// The threads that count towards the cap.
    pub(crate) fn capped(&self, roster: &Roster) -> usize {
        roster.serving - roster.routines + self.capped_routines(roster)
    }

    /// The routines that are neither exempt nor on spare threads.
    fn capped_routines(&self, roster: &Roster) -> usize {
        (roster.routines - roster.exempt).saturating_sub(self.settings.spare_threads)
    }

    /// Whether no thread is asleep, and the cap allows no other.
    fn is_full(&self, roster: &Roster) -> bool {
        roster.sleepers.is_empty() && self.capped(roster) >= self.settings.max_threads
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
            self.sweep();
        } else {
            self.ensure_searcher();
        }
    }

    pub(crate) fn start(self: &Arc<Self>, routine: Routine) -> io::Result<()> {
        // A `close` that this misses has yet to take the lock, so its `join` sees the thread.
        let roster = self.roster.lock();
        if self.search.is_closed() && !self.admits_current_thread() {
            return Err(io::Error::other("the pool is closed, and starts no more work"));
        }
        let has_spare = roster.routines - roster.exempt < self.settings.spare_threads;
        if !routine.is_exempt && !has_spare && self.is_full(&roster) {
            self.jobs.admit_anyway();
            drop(roster);
            self.enqueue(Queued::Routine(routine));
            return Ok(());
        }
        self.dispatch(roster, Order::Run(routine)).inspect_err(|error| self.note_refusal(error))
    }

    /// Calls a thread to the queue, unless one is searching already.
    fn ensure_searcher(self: &Arc<Self>) {
        if self.search.try_call() {
            self.call();
        }
    }

    /// Finds a thread for a `Role::Called` that the caller has taken.
    fn call(self: &Arc<Self>) {
        let search = Order::Search(self.jobs.progress());
        let mut roster = self.roster.lock();
        if self.is_full(&roster) {
            if std::mem::replace(&mut roster.call_waiting, true) {
                self.search.stop(Role::Called);
            }
        } else if let Err(error) = self.dispatch(roster, search) {
            // Giving the role up lets the next job ask the OS again.
            self.search.stop(Role::Called);
            self.note_refusal(&error);
        }
    }

    /// Hands `order` to a sleeper, or else to a new thread.
    fn dispatch(
        self: &Arc<Self>,
        mut roster: MutexGuard<'_, Roster>,
        order: Order,
    ) -> io::Result<()> {
        let (routines, exempt) = match &order {
            Order::Run(routine) => (1, usize::from(routine.is_exempt)),
            _ => (0, 0),
        };
        roster.routines += routines;
        roster.exempt += exempt;
        let sleeper = roster.sleepers.pop();
        roster.serving += usize::from(sleeper.is_none());
        drop(roster);
        let bunk = sleeper.map_or_else(|| self.start_thread(), Ok).inspect_err(|_| {
            let mut roster = self.roster.lock();
            roster.serving -= 1;
            roster.routines -= routines;
            roster.exempt -= exempt;
            // The thread that never was may have been what filled the cap.
            if std::mem::take(&mut roster.call_waiting) {
                self.search.stop(Role::Called);
            }
        })?;
        bunk.give(order);
        Ok(())
    }

    /// The thread waits for its first order, and so cannot sign off before it is signed on.
    fn start_thread(self: &Arc<Self>) -> io::Result<Arc<Bunk>> {
        let mut name = None;
        rt_task::contain(|| name = Some((self.settings.thread_name)()));
        let name =
            name.ok_or_else(|| io::Error::other("the function that names threads panicked"))?;
        if name.as_bytes().contains(&0) {
            let reason = format!("the thread name {name:?} has a NUL in it");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        let mut builder = thread::Builder::new().name(name);
        if let Some(bytes) = self.settings.stack_size {
            builder = builder.stack_size(bytes);
        }
        let bunk = Arc::new(Bunk::new());
        let (shared, own_bunk) = (self.clone(), bunk.clone());
        let mut spawn = Some(|| spawn_thread(builder, move || life::live(&shared, &own_bunk)));
        let mut thread = None;
        let mut once = || thread = thread.take().or_else(|| spawn.take().map(|spawn| spawn()));
        rt_task::contain(|| (self.settings.around_spawn)(&mut once));
        let thread =
            thread.ok_or_else(|| io::Error::other("`around_spawn` started no thread"))??;
        self.roster.lock().sign_on(thread, bunk.clone());
        Ok(bunk)
    }

    /// After the OS refused a thread: queued jobs wait for a live one or, with none, fail.
    ///
    /// A live thread finds them because it reads the queue before it sleeps, leaves or takes up a routine.
    /// One that fell asleep since the refusal is woken here. One that has a routine may never be free.
    #[cold]
    fn note_refusal(&self, error: &io::Error) {
        let mut roster = self.roster.lock();
        let mut stranded = Vec::new();
        if roster.serving == roster.routines {
            stranded.extend(std::iter::from_fn(|| self.queue.pop()));
        } else if !roster.sleepers.is_empty() && self.search.try_call() {
            roster.sleepers.pop().expect("checked above").give(Order::Search(self.jobs.progress()));
        }
        drop(roster);
        for queued in stranded {
            match queued {
                Queued::Job { job, .. } => job.fail(error),
                Queued::Routine(routine) => rt_task::contain(|| drop(routine)),
            }
            self.jobs.end();
        }
        self.announce_ends();
    }

    /// Tells whoever waits for idleness about jobs that ended without being run.
    fn announce_ends(&self) {
        self.report_if_idle();
        let _roster = self.roster.lock();
        self.progress.notify_all();
    }

    fn report_if_idle(&self) {
        if self.jobs.all_ended() {
            rt_task::contain(&self.settings.on_idle);
        }
    }
}
