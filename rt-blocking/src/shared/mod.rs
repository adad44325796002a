//! What a pool and its threads share, and how jobs get from one to the other.

mod life;

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use rt_task::Job;
use rt_task::loom::{Condvar, Mutex, MutexGuard, thread};
use rt_task::park::Spinner;
use rt_task::spin::SpinLock;

use crate::Builder;
use crate::jobs::Jobs;
use crate::queue::Queue;
use crate::roster::{Bunk, Order, Roster, wait_until};
use crate::search::{Role, Search};

rt_task::loom::thread_local! {
    /// The `id` of the pool that started this thread, or zero.
    static OWNER: Cell<u64> = const { Cell::new(0) };
}

pub(crate) struct Queued {
    pub(crate) job: Job,
    /// Whether it runs even if the pool closes first.
    pub(crate) mandatory: bool,
}

pub(crate) struct Shared {
    id: u64,
    pub(crate) settings: Builder,
    pub(crate) jobs: Jobs,
    pub(crate) queue: Queue<Queued>,
    search: Search,
    /// For the thread that has [`Role::Spinning`]. Jobs wait while that thread has yielded its core, so
    /// what one learns of the cost must not have to be learnt again by each.
    spinner: CachePadded<SpinLock<Spinner>>,
    pub(crate) roster: Mutex<Roster>,
    /// Signalled, for `join`, when a thread signs off or jobs end on a thread that is not the pool's.
    progress: Condvar,
    /// Held while joining the last thread, so that a second `join` cannot return ahead of the first.
    reaping: Mutex<()>,
}

impl Shared {
    pub(crate) fn new(settings: Builder) -> Self {
        use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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

    /// Queues a job, or cancels it if the pool is closed.
    pub(crate) fn submit(self: &Arc<Self>, queued: Queued) {
        if !self.jobs.admit() {
            return;
        }
        self.queue.push(queued);
        self.search.after_push();
        if self.search.is_closed() {
            self.sweep();
        } else {
            self.ensure_searcher();
        }
    }

    /// Gives `work` a thread at once, whatever the cap.
    pub(crate) fn start(self: &Arc<Self>, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        if !self.jobs.admit() {
            return Err(io::Error::other("the pool is closed, and starts no more work"));
        }
        self.dispatch(self.roster.lock(), Order::Run(work)).inspect_err(|error| {
            self.jobs.end();
            self.note_refusal(error);
        })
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
        if roster.sleepers.is_empty() && roster.serving >= self.settings.max_threads {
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
        if let Some(bunk) = roster.sleepers.pop() {
            drop(roster);
            bunk.give(order);
            return Ok(());
        }
        roster.serving += 1;
        drop(roster);
        // Our reference outlasts a refused closure's, so the order is not dropped under the lock.
        let bunk = Arc::new(Bunk::new(order));
        self.start_thread(&bunk).inspect_err(|_| {
            let mut roster = self.roster.lock();
            roster.serving -= 1;
            // The thread that never was may have been what filled the cap.
            if std::mem::take(&mut roster.call_waiting) {
                self.search.stop(Role::Called);
            }
        })
    }

    fn start_thread(self: &Arc<Self>, bunk: &Arc<Bunk>) -> io::Result<()> {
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
        let (shared, own_bunk) = (self.clone(), bunk.clone());
        // Locked first, so that the thread cannot sign off before it is signed on.
        let mut roster = self.roster.lock();
        let mut spawn = Some(|| builder.spawn(move || life::live(&shared, &own_bunk)));
        let mut thread = None;
        let mut once = || thread = thread.take().or_else(|| spawn.take().map(|spawn| spawn()));
        rt_task::contain(|| (self.settings.around_spawn)(&mut once));
        let thread =
            thread.ok_or_else(|| io::Error::other("`around_spawn` started no thread"))??;
        roster.sign_on(thread, bunk.clone());
        Ok(())
    }

    /// After the OS refused a thread: queued jobs wait for a live one or, with none, fail.
    ///
    /// A live thread finds them because it reads the queue under the lock before it sleeps or leaves.
    /// One that fell asleep since the refusal is woken here.
    #[cold]
    fn note_refusal(&self, error: &io::Error) {
        let mut roster = self.roster.lock();
        let mut stranded = Vec::new();
        if roster.serving == 0 {
            stranded.extend(std::iter::from_fn(|| self.queue.pop()));
        } else if !roster.sleepers.is_empty() && self.search.try_call() {
            roster.sleepers.pop().expect("checked above").give(Order::Search(self.jobs.progress()));
        }
        drop(roster);
        for Queued { job, .. } in stranded {
            job.fail(error);
            self.jobs.end();
        }
        self.announce_ends();
    }

    pub(crate) fn close(self: &Arc<Self>) {
        self.jobs.shut();
        self.search.close();
        self.sweep();
        let mut roster = self.roster.lock();
        let sleepers = std::mem::take(&mut roster.sleepers);
        roster.serving -= sleepers.len();
        drop(roster);
        for bunk in sleepers {
            bunk.give(Order::Leave);
        }
    }

    /// Cancels the queued jobs of a closed pool, and finds a thread for the mandatory ones.
    #[cold]
    fn sweep(self: &Arc<Self>) {
        let (mandatory, cancelled): (Vec<_>, Vec<_>) =
            std::iter::from_fn(|| self.queue.pop()).partition(|queued| queued.mandatory);
        if !mandatory.is_empty() {
            mandatory.into_iter().for_each(|queued| self.queue.push(queued));
            self.search.after_push();
            self.ensure_searcher();
        }
        if !cancelled.is_empty() {
            for queued in cancelled {
                drop(queued);
                self.jobs.end();
            }
            self.announce_ends();
        }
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

    /// Waits for the threads of a closed pool. False if `deadline` came first.
    pub(crate) fn join(&self, deadline: Option<Instant>) -> bool {
        let inside = self.owns_current_thread();
        let mut roster = self.roster.lock();
        if inside {
            if !roster.runs_current_thread() {
                // A thread-local's destructor: the threads that end after this one wait for it.
                return false;
            }
            roster.joining += 1;
        }
        let ended = |roster: &Roster| match inside {
            true => roster.running() == roster.joining,
            // `serving` covers a thread that is about to be started.
            false => roster.running() == 0 && roster.serving == 0 && self.jobs.all_ended(),
        };
        while !ended(&roster) && wait_until(&self.progress, &mut roster, deadline) {}
        let ended = ended(&roster);
        roster.joining -= usize::from(inside);
        drop(roster);
        if ended {
            let _reaping = self.reaping.lock();
            let signed_off = std::mem::take(&mut self.roster.lock().signed_off);
            life::reap(signed_off);
        }
        ended
    }
}
