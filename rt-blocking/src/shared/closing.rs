//! The end of a pool: which queued jobs still run, and the wait for its threads.
//!
//! That wait is on a condition variable and not a `Parker`, because any number of threads may be in
//! it at once, each for a condition on the thread table.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use super::{Queued, Shared, run_loop};
use crate::threads::{ThreadCommand, ThreadTable};

rt_task::loom::thread_local! {
    /// The `id` of a pool that admits this thread's jobs even if it is closed, or zero.
    static ADMITTED_BY: Cell<u64> = const { Cell::new(0) };
}

impl Shared {
    pub(crate) fn close(self: &Arc<Self>) {
        if self.search.is_closed() {
            return;
        }
        self.jobs.close();
        self.search.close();
        if !self.jobs.all_ended() {
            self.cancel_over_cap();
        }
        let mut threads = self.threads.lock();
        let sleepers = std::mem::take(&mut threads.sleepers);
        threads.live -= sleepers.len();
        drop(threads);
        for mailbox in sleepers {
            mailbox.send(ThreadCommand::Exit);
        }
    }

    pub(crate) fn admit_during<R>(&self, run: impl FnOnce() -> R) -> R {
        struct Restore(u64);
        impl Drop for Restore {
            fn drop(&mut self) {
                ADMITTED_BY.with(|pool| pool.set(self.0));
            }
        }
        let _restore = Restore(ADMITTED_BY.with(|pool| pool.replace(self.id)));
        run()
    }

    #[cold]
    pub(super) fn admits_current_thread(&self) -> bool {
        ADMITTED_BY.with(Cell::get) == self.id
    }

    /// Cancels the jobs of a closed pool that are waiting for the cap, and finds threads for the
    /// rest.
    #[cold]
    pub(super) fn cancel_over_cap(self: &Arc<Self>) {
        // The lock keeps two calls from each seeing a part of the queue.
        let threads = self.threads.lock();
        let queued = Vec::from_iter(std::iter::from_fn(|| self.queue.pop()));
        if queued.is_empty() {
            return;
        }
        // A job counts as running from its pop until just before its handle resolves. So whoever
        // has awaited a job finds that it no longer counts towards the cap.
        let busy = threads.jobs().len() + self.capped_routines(&threads);
        let (mut free, mut cancelled) = (self.config.max_threads.saturating_sub(busy), Vec::new());
        for queued in queued {
            match queued {
                Queued::Job { job, mandatory } if (mandatory || free > 0) && !job.is_aborted() => {
                    free = free.saturating_sub(1);
                    self.push(Queued::Job { job, mandatory: true });
                }
                Queued::Job { job, .. } => cancelled.push(job),
                routine => self.push(routine),
            }
        }
        drop(threads);
        self.search.after_push();
        if !self.queue.is_empty() {
            self.ensure_searcher();
        }
        for job in cancelled {
            drop(job);
            self.jobs.end();
        }
        self.report_ended_jobs();
    }

    /// Waits for the threads of a closed pool. False if `deadline` came first.
    pub(crate) fn join(&self, deadline: Option<Instant>) -> bool {
        let inside = self.owns_current_thread();
        let mut threads = self.threads.lock();
        if inside {
            if !threads.runs_current_thread() {
                // This is a thread-local's destructor. Threads that exit later join this one, so
                // waiting for them would deadlock.
                return false;
            }
            threads.joining += 1;
        }
        let ended = |threads: &ThreadTable| match inside {
            true => threads.running() == threads.joining,
            // `live` covers a thread that is about to be started.
            false => threads.running() == 0 && threads.live == 0 && self.jobs.all_ended(),
        };
        self.progress.wait_until(&mut threads, deadline, ended);
        let ended = ended(&threads);
        threads.joining -= usize::from(inside);
        drop(threads);
        if ended {
            let _reaping = self.reaping.lock();
            let exited = std::mem::take(&mut self.threads.lock().exited);
            run_loop::reap(exited);
        }
        ended
    }
}
