//! What each of the pool's threads runs.

use std::cell::Cell;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use rt_task::contain;
use rt_task::loom::thread;

use super::{OWNER, Queued, Shared};
use crate::config::Wrapper;
use crate::search::Searcher;
use crate::threads::{Mailbox, Routine, ThreadCommand};

pub(super) fn run(pool: &Arc<Shared>, mailbox: &Arc<Mailbox>) {
    OWNER.with(|owner| owner.set(pool.id));
    let id = thread::current().id();
    wrapped(&pool.config.around_thread, || PoolThread { pool, mailbox }.run());

    // While the pool is open, each thread that ends joins those before it, so that none pile up.
    let mut threads = pool.threads.lock();
    let earlier = if pool.search.is_closed() { Vec::new() } else { take(&mut threads.exited) };
    threads.mark_exited(id);
    let was_last = threads.running() <= threads.joining;
    drop(threads);
    if was_last {
        pool.progress.notify_all();
    }
    reap(earlier);
}

/// Calls `work` once, inside `around` if that calls its argument. Jobs depend on it, whatever the
/// wrapper does.
fn wrapped(around: &Wrapper, work: impl FnOnce()) {
    let mut work = Some(work);
    let mut once = || work.take().map_or((), |work| work());
    contain(|| around(&mut once));
    once();
}

/// Joins threads that have exited their loops.
pub(super) fn reap(threads: Vec<thread::JoinHandle<()>>) {
    // One can have panicked only in dropping the pool's settings, which the panic hook has
    // reported.
    threads.into_iter().for_each(|thread| _ = thread.join());
}

struct PoolThread<'a> {
    pool: &'a Arc<Shared>,
    mailbox: &'a Arc<Mailbox>,
}

impl PoolThread<'_> {
    fn run(self) {
        let mut command = self.await_command();
        loop {
            command = match command {
                ThreadCommand::Search(progress) => {
                    if progress == self.pool.jobs.progress() {
                        self.notify_more();
                    }
                    let mut routine = None;
                    wrapped(&self.pool.config.around_jobs, || routine = self.run_jobs());
                    routine.map_or_else(|| self.park(), ThreadCommand::Run)
                }
                ThreadCommand::Run(Routine { work, is_exempt }) => {
                    contain(work);
                    if self.exit_if_over_cap(is_exempt) { ThreadCommand::Exit } else { self.park() }
                }
                ThreadCommand::Exit => return,
            };
        }
    }

    /// No job has ended since this thread was notified, so the queued ones probably block, and need
    /// a thread each. If each thread that wakes notifies two more, they get them in logarithmic
    /// time.
    fn notify_more(&self) {
        let queued = self.pool.queue.len();
        for _ in 1..queued.min(3) {
            if self.pool.search.try_notify_more(queued) {
                self.pool.notify();
            }
        }
    }

    /// Runs jobs until there are none, or a routine is next.
    fn run_jobs(&self) -> Option<Routine> {
        let mut role = Some(Searcher::Notified);
        loop {
            match self.next_job(role.take())? {
                Queued::Job { job, .. } => job.run_noting_end(|| self.mailbox.job.end()),
                Queued::Routine(routine) => {
                    self.begin_routine();
                    return Some(routine);
                }
            }
            self.pool.jobs.end();
        }
    }

    /// Counts this thread as running a routine, and makes sure that queued jobs get another. The
    /// routine may be on a spare thread, which makes room for a notification that was pending at
    /// the cap. Or jobs may have been left to this thread when the OS refused another.
    fn begin_routine(&self) {
        let mut threads = self.pool.threads.lock();
        threads.routines += 1;
        let was_pending = take(&mut threads.notify_pending);
        drop(threads);
        if was_pending {
            self.pool.notify();
        } else if !self.pool.queue.is_empty() {
            self.pool.ensure_searcher();
        }
        self.pool.jobs.end();
        self.pool.report_if_idle();
    }

    fn pop(&self) -> Option<Queued> {
        self.pool.queue.pop_with(|queued| {
            if let Queued::Job { job, .. } = queued {
                self.mailbox.job.begin(job.info());
            }
        })
    }

    /// Finds a job, and gives up `role` by the rule in [`crate::search`].
    fn next_job(&self, mut role: Option<Searcher>) -> Option<Queued> {
        let Shared { queue, search, .. } = &**self.pool;
        let mut job = self.pop();
        if job.is_none() {
            // Become a searcher before anything else: whoever awaited the last job may be about to
            // submit the next, and then need wake no thread.
            let spinning = search.try_spin();
            self.pool.report_if_idle();
            if spinning {
                role.take().into_iter().for_each(|notified| search.stop(notified));
                role = self.spin().then_some(Searcher::Spinning);
            }
        }
        if let Some(role) = role {
            search.stop(role);
            job = job.or_else(|| self.pop());
            if !queue.is_empty() {
                self.pool.ensure_searcher();
            }
        }
        job
    }

    /// Watches the queue for a moment, and returns whether this thread still has
    /// [`Searcher::Spinning`]. It gives that up while it yields, so that no job waits for it to get
    /// its core back.
    fn spin(&self) -> bool {
        let Shared { queue, search, spinner: shared, .. } = &**self.pool;
        let (mut spinner, has_role) = (*shared.lock(), Cell::new(true));
        let yield_core = || {
            search.stop(Searcher::Spinning);
            if queue.is_empty() {
                std::thread::yield_now();
            }
            has_role.set(search.try_spin());
        };
        spinner
            .spin_with(|| !has_role.get() || !queue.is_empty() || search.is_closed(), yield_core);
        *shared.lock() = spinner;
        has_role.get()
    }

    /// Counts a finished routine out. True if its thread must exit, since with it more threads
    /// would be running jobs than the cap allows.
    fn exit_if_over_cap(&self, was_exempt: bool) -> bool {
        let mut threads = self.pool.threads.lock();
        threads.routines -= 1;
        threads.exempt -= usize::from(was_exempt);
        let over = self.pool.capped(&threads) > self.pool.config.max_threads;
        threads.live -= usize::from(over);
        over
    }

    /// Sleeps until there is something to do, or it is time to exit.
    fn park(&self) -> ThreadCommand {
        let pool = self.pool;
        let mut threads = pool.threads.lock();
        // Jobs with no searcher: the OS refused the thread that was to be spawned for them.
        if take(&mut threads.notify_pending) || (!pool.queue.is_empty() && pool.search.try_notify())
        {
            return ThreadCommand::Search(pool.jobs.progress());
        }
        if pool.search.is_closed() {
            threads.live -= 1;
            return ThreadCommand::Exit;
        }
        threads.sleepers.push(self.mailbox.clone());
        drop(threads);
        match self.mailbox.recv(pool.config.keep_alive) {
            Some(command) => command,
            None if pool.threads.lock().retire(self.mailbox) => ThreadCommand::Exit,
            None => self.await_command(),
        }
    }

    fn await_command(&self) -> ThreadCommand {
        self.mailbox.recv(Duration::MAX).expect("a wait without a deadline ends with a command")
    }
}
