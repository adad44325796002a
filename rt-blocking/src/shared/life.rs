//! The life of one of the pool's threads.

use std::cell::Cell;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use rt_task::contain;
use rt_task::loom::thread;

use super::{OWNER, Queued, Shared};
use crate::builder::AroundThread;
use crate::roster::{Bunk, Order, Routine};
use crate::search::Role;

pub(super) fn live(pool: &Arc<Shared>, bunk: &Arc<Bunk>) {
    OWNER.with(|owner| owner.set(pool.id));
    let id = thread::current().id();
    wrapped(&pool.settings.around_thread, || Servant { pool, bunk }.serve());

    // While the pool is open, each thread that ends joins those before it, so that none pile up.
    let mut roster = pool.roster.lock();
    let earlier = if pool.search.is_closed() { Vec::new() } else { take(&mut roster.signed_off) };
    roster.sign_off(id);
    let was_last = roster.running() <= roster.joining;
    drop(roster);
    if was_last {
        pool.progress.notify_all();
    }
    reap(earlier);
}

/// Calls `work` once, inside `around` if that calls its argument. Jobs depend on it, whatever the
/// wrapper does.
fn wrapped(around: &AroundThread, work: impl FnOnce()) {
    let mut work = Some(work);
    let mut once = || work.take().map_or((), |work| work());
    contain(|| around(&mut once));
    once();
}

/// Joins threads that have signed off.
pub(super) fn reap(threads: Vec<thread::JoinHandle<()>>) {
    // One can have panicked only in dropping the pool's settings, which the panic hook has reported.
    threads.into_iter().for_each(|thread| _ = thread.join());
}

struct Servant<'a> {
    pool: &'a Arc<Shared>,
    bunk: &'a Arc<Bunk>,
}

impl Servant<'_> {
    fn serve(self) {
        let mut order = self.await_order();
        loop {
            order = match order {
                Order::Search(progress) => {
                    if progress == self.pool.jobs.progress() {
                        self.call_reinforcements();
                    }
                    let mut routine = None;
                    wrapped(&self.pool.settings.around_jobs, || routine = self.drain());
                    routine.map_or_else(|| self.rest(), Order::Run)
                }
                Order::Run(Routine { work, is_exempt }) => {
                    contain(work);
                    if self.leave_if_over_cap(is_exempt) { Order::Leave } else { self.rest() }
                }
                Order::Leave => return,
            };
        }
    }

    /// No job has ended in the time that this thread took to arrive, so the queued ones probably
    /// need a thread each. Calling two for each that arrives gets them in logarithmic time.
    fn call_reinforcements(&self) {
        let queued = self.pool.queue.len();
        for _ in 1..queued.min(3) {
            if self.pool.search.try_call_more(queued) {
                self.pool.call();
            }
        }
    }

    /// Runs jobs until there are none, or a routine is next.
    fn drain(&self) -> Option<Routine> {
        let mut role = Some(Role::Called);
        loop {
            match self.next_job(role.take())? {
                Queued::Job { job, .. } => job.run_noting_end(|| self.bunk.job.end()),
                Queued::Routine(routine) => {
                    self.begin_routine();
                    return Some(routine);
                }
            }
            self.pool.jobs.end();
        }
    }

    /// This may now be a spare thread, which leaves room for a call that was waiting at the cap. Or jobs
    /// may have been counting on it since a refusal.
    fn begin_routine(&self) {
        let mut roster = self.pool.roster.lock();
        roster.routines += 1;
        let was_waiting = take(&mut roster.call_waiting);
        drop(roster);
        if was_waiting {
            self.pool.call();
        } else if !self.pool.queue.is_empty() {
            self.pool.ensure_searcher();
        }
        self.pool.jobs.end();
        self.pool.report_if_idle();
    }

    fn pop(&self) -> Option<Queued> {
        self.pool.queue.pop_with(|queued| {
            if let Queued::Job { job, .. } = queued {
                self.bunk.job.begin(job.info());
            }
        })
    }

    /// Finds a job, and gives up `role` by the rule in [`crate::search`].
    fn next_job(&self, mut role: Option<Role>) -> Option<Queued> {
        let Shared { queue, search, .. } = &**self.pool;
        let mut job = self.pop();
        if job.is_none() {
            // First of all, since whoever awaited the last job may be about to submit the next.
            let spinning = search.try_spin();
            self.pool.report_if_idle();
            if spinning {
                role.take().into_iter().for_each(|called| search.stop(called));
                role = self.spin().then_some(Role::Spinning);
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

    /// Watches the queue for a moment, and returns whether this thread still has [`Role::Spinning`].
    /// It gives that up while it yields, so that no job waits for it to get its core back.
    fn spin(&self) -> bool {
        let Shared { queue, search, spinner: shared, .. } = &**self.pool;
        let (mut spinner, has_role) = (*shared.lock(), Cell::new(true));
        let yield_core = || {
            search.stop(Role::Spinning);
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

    /// After a routine, whose thread must not go on to raise the cap for jobs.
    fn leave_if_over_cap(&self, was_exempt: bool) -> bool {
        let mut roster = self.pool.roster.lock();
        roster.routines -= 1;
        roster.exempt -= usize::from(was_exempt);
        let over = self.pool.capped(&roster) > self.pool.settings.max_threads;
        roster.serving -= usize::from(over);
        over
    }

    /// Sleeps until there is something to do, or it is time to leave.
    fn rest(&self) -> Order {
        let pool = self.pool;
        let mut roster = pool.roster.lock();
        // Jobs with no searcher: the OS refused the thread that was called for them.
        if take(&mut roster.call_waiting) || (!pool.queue.is_empty() && pool.search.try_call()) {
            return Order::Search(pool.jobs.progress());
        }
        if pool.search.is_closed() {
            roster.serving -= 1;
            return Order::Leave;
        }
        roster.sleepers.push(self.bunk.clone());
        drop(roster);
        match self.bunk.wait(pool.settings.keep_alive) {
            Some(order) => order,
            None if pool.roster.lock().retire(self.bunk) => Order::Leave,
            None => self.await_order(),
        }
    }

    fn await_order(&self) -> Order {
        self.bunk.wait(Duration::MAX).expect("a wait without a deadline ends with an order")
    }
}
