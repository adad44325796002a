//! The end of a pool: which queued jobs still run, and the wait for its threads.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use super::{Queued, Shared, life};
use crate::roster::{Order, Roster, wait_until};

rt_task::loom::thread_local! {
    /// The `id` of a pool that admits this thread's jobs even if it is closed, or zero.
    static ADMITTED_BY: Cell<u64> = const { Cell::new(0) };
}

impl Shared {
    pub(crate) fn close(self: &Arc<Self>) {
        if self.search.is_closed() {
            return;
        }
        self.jobs.shut();
        self.search.close();
        if !self.jobs.all_ended() {
            self.sweep();
        }
        let mut roster = self.roster.lock();
        let sleepers = std::mem::take(&mut roster.sleepers);
        roster.serving -= sleepers.len();
        drop(roster);
        for bunk in sleepers {
            bunk.give(Order::Leave);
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

    /// Cancels the jobs of a closed pool that are waiting for the cap, and finds threads for the rest.
    #[cold]
    pub(super) fn sweep(self: &Arc<Self>) {
        // The lock keeps two sweeps from each seeing a part of the queue.
        let roster = self.roster.lock();
        let queued = Vec::from_iter(std::iter::from_fn(|| self.queue.pop()));
        if queued.is_empty() {
            return;
        }
        // A thread shows its job from the pop until just before the handle resolves. So whoever has
        // awaited a job finds that its room is free.
        let busy = roster.jobs().len() + self.capped_routines(&roster);
        let (mut room, mut cancelled) =
            (self.settings.max_threads.saturating_sub(busy), Vec::new());
        for queued in queued {
            match queued {
                Queued::Job { job, mandatory } if (mandatory || room > 0) && !job.is_aborted() => {
                    room = room.saturating_sub(1);
                    self.push(Queued::Job { job, mandatory: true });
                }
                Queued::Job { job, .. } => cancelled.push(job),
                routine => self.push(routine),
            }
        }
        drop(roster);
        self.search.after_push();
        if !self.queue.is_empty() {
            self.ensure_searcher();
        }
        for job in cancelled {
            drop(job);
            self.jobs.end();
        }
        self.announce_ends();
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
