//! Ending a runtime.
//!
//! One thread at a time is the *finisher*. It *sweeps*, which cancels every task that it can reach,
//! and then waits, firing timers, for the threads that are still polling tasks or running jobs.
//! Each of those *stirs* it when done: it sets a flag and signals a condition variable. The
//! finisher clears the flag before each sweep, so it misses none.
//!
//! On `multi_thread` the finisher is the first worker to stop, or a new thread if all are stuck. On
//! `current_thread`, or if there are no tasks, it is the caller, which passes the rest to a new thread
//! if it cannot wait.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use rt_task::loom::atomic::Ordering::{Relaxed, SeqCst};
use rt_task::loom::atomic::fence;
use rt_task::loom::{Condvar, Mutex, MutexGuard};
use rt_task::{Task, clock, spin};

use super::Scheduler;
use super::thread_token::ThreadToken;

/// How long every worker may stay in a poll before another thread is started to finish, and how often
/// the finisher looks at the timers of one that does.
const WORKER_PATIENCE: Duration = Duration::from_millis(10);

/// How long timers go on firing for the jobs that a shutdown waits for. It trades a job's last short
/// sleep against a drop that waits out a long one.
const GRACE: Duration = Duration::from_secs(1);

fn now() -> Instant {
    clock::to_instant(clock::exact())
}

pub(crate) struct Shutdown {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    phase: Phase,
    stirred: bool,
    /// The OS refused the thread that was to finish.
    abandoned: bool,
    /// When [`GRACE`] ends, counted from the first time that anything had to wait.
    timers_end: Option<Instant>,
    /// The scheduler's hold on itself, for the sake of the tasks that point at it.
    hold: Option<Arc<Scheduler>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    NoFinisher,
    Finishing(ThreadToken),
    Finished,
}

impl Shutdown {
    pub(crate) fn new() -> Self {
        let state = State {
            phase: Phase::NoFinisher,
            stirred: false,
            abandoned: false,
            timers_end: None,
            hold: None,
        };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub(super) fn stir(&self) {
        if !std::mem::replace(&mut self.state.lock().stirred, true) {
            self.changed.notify_all();
        }
    }

    /// Makes this thread the finisher, unless there has been one.
    fn volunteer(&self) -> bool {
        let mut state = self.state.lock();
        let first = state.phase == Phase::NoFinisher;
        if first {
            state.phase = Phase::Finishing(ThreadToken::current());
        }
        first
    }

    fn set_phase(&self, phase: Phase) {
        let mut state = self.state.lock();
        state.phase = phase;
        // The caller has a handle too, so this is not the last.
        state.hold.take_if(|_| phase == Phase::Finished);
        drop(state);
        self.changed.notify_all();
    }

    /// Waits until `done` or `deadline`.
    fn wait(&self, deadline: Option<Instant>, done: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        // A model's clock stands still, and its steps must not depend on the real one.
        self.changed.wait_until(&mut state, deadline.filter(|_| !cfg!(rt_loom)), done);
        state
    }
}

impl Scheduler {
    /// Keeps the scheduler from being freed until its shutdown has finished.
    pub(crate) fn hold_until_finished(&self) {
        self.shutdown.state.lock().hold = Some(self.to_arc());
    }

    /// Refuses new tasks, and makes the workers stop once they are awake.
    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
        self.injectors.close();
        self.runners.close();
        // Pairs with the fences in `notify` and `stir_finisher`: what a sweep misses will stir it.
        fence(SeqCst);
    }

    /// After doing something that a finisher may be waiting for.
    pub(crate) fn stir_finisher(&self) {
        // Pairs with the fence in `close`.
        fence(SeqCst);
        if self.is_closed() {
            self.shutdown.stir();
        }
    }

    /// Whether waiting for shutdown on this thread would wait for itself, even if it holds no worker.
    pub(crate) fn waits_for_current_thread(&self) -> bool {
        self.pool.owns_current_thread()
            || self.shutdown.state.lock().phase == Phase::Finishing(ThreadToken::current())
    }

    /// Cancels every task that is neither being polled nor pinned to a worker that has yet to stop.
    /// Returns whether none is left, or can come.
    fn sweep(&self) -> bool {
        let no_runners = self.runners.is_vacant();
        self.see_injectors_out();
        for worker in &self.workers {
            worker
                .queues
                .drain(|| worker.inbox.take_all())
                .into_iter()
                .for_each(|task| self.cancel(task));
            worker.owned_tasks.abort_all();
        }
        while !self.injection.is_empty() {
            self.injection.take_all().into_iter().for_each(|task| self.cancel(task));
        }
        no_runners && self.workers.iter().all(|worker| worker.owned_tasks.is_empty())
    }

    pub(crate) fn cancel(&self, task: Task) {
        let (info, hooks) = (task.info(), self.observers.hooks().filter(|_| !task.is_stand_in()));
        self.outside.enter_in_place(info);
        task.cancel_noting_end(|| {
            self.outside.leave_in_place(info);
            self.outside.note_finish();
        });
        hooks.inspect(|hooks| hooks.dropped(info));
    }

    /// Waits for the threads that are injecting tasks. They run no user code but hooks that must
    /// not block, so this is brief.
    fn see_injectors_out(&self) {
        if !self.injectors.is_vacant() {
            spin::wait_until(|| self.injectors.is_vacant());
        }
    }

    /// Does the finisher's work on a closed runtime, and returns false if `deadline` came first.
    fn finish(&self, deadline: Option<Instant>) -> bool {
        self.reactor.shut_down();
        loop {
            // A task's destructor may leave its last work to a job.
            let no_tasks = self.pool.admit_during(|| self.sweep());
            if no_tasks && self.pool.is_idle() {
                break;
            }
            // No other thread may drop a `LocalRuntime`'s tasks. Any that are left are in a waker's
            // hands, and are about to be injected.
            let may_leave = no_tasks || self.config.local_to.is_none();
            let deadline = deadline.filter(|_| may_leave);
            if deadline.is_some_and(|deadline| deadline <= now()) {
                return false;
            }
            // A worker that is stuck in a poll tells nobody of a timer that it sets, so this wakes
            // now and then to look.
            let round = (!self.runners.is_vacant()).then(|| now() + WORKER_PATIENCE);
            let until = [self.fire_all_timers(), deadline, round].into_iter().flatten().min();
            self.shutdown.wait(until, |state| state.stirred).stirred = false;
        }
        self.see_injectors_out();
        self.release_resources();
        true
    }

    /// Fires every worker's due timers, once the workers have stopped. Returns when to call it
    /// again.
    pub(crate) fn fire_all_timers(&self) -> Option<Instant> {
        let now = now();
        let end = *self.shutdown.state.lock().timers_end.get_or_insert(now + GRACE);
        if now >= end {
            self.services.close();
            return None;
        }
        let next = (0..self.workers.len()).filter_map(|at| self.services.expire(at, now)).min();
        // No task will move a paused clock any more, and a job may be sleeping on it.
        Some(if self.services.skip_ahead() { now } else { next.map_or(end, |next| next.min(end)) })
    }

    fn release_resources(&self) {
        self.services.close();
        self.observers.close();
        self.stall_monitor.iter().for_each(|monitor| monitor.stop());
        self.reactor.close();
        self.shutdown.set_phase(Phase::Finished);
    }

    /// Closes the runtime and sees its shutdown through, unless another thread is doing that. The
    /// caller must not be inside `runners`.
    pub(crate) fn finish_if_first(&self) {
        if self.shutdown.volunteer() {
            // A worker may have seen only a part of the closing.
            self.close();
            self.pool.close();
            self.finish(None);
        }
    }

    /// Finishes a shutdown that got no thread, if there is nothing left to wait for.
    pub(super) fn finish_if_abandoned(&self) {
        let abandoned = self.is_closed() && self.shutdown.state.lock().abandoned;
        if abandoned && self.pool.is_idle() && self.runners.is_vacant() {
            self.finish_if_first();
        }
    }
}

/// Shuts the runtime down. Returns whether it had ended, with its threads joined, by `deadline`.
/// Unless it `may_wait`, it only starts the shutdown.
pub(crate) fn shut_down(scheduler: &Scheduler, may_wait: bool, deadline: Option<Instant>) -> bool {
    // With no tasks to drop, there is no reason to wait for a worker to do it.
    let by_caller = scheduler.is_current_thread() || may_wait && scheduler.alive_tasks() == 0;
    let is_finisher = by_caller && scheduler.shutdown.volunteer();
    let patience = if may_wait { deadline } else { Some(now()) };
    scheduler.close();
    while scheduler.wake(scheduler.idle.notify(u64::MAX)) {}
    // After the workers have been told, so that no task goes on to find its job cancelled.
    scheduler.pool.close();
    if is_finisher {
        if scheduler.finish(patience) {
            return may_wait && scheduler.pool.join(deadline);
        }
        scheduler.shutdown.set_phase(Phase::NoFinisher);
        finish_in_background(scheduler);
    } else if !by_caller {
        see_to_a_finisher(scheduler, patience);
    }
    let finished = |state: &State| state.phase == Phase::Finished;
    may_wait
        && finished(&scheduler.shutdown.wait(deadline, finished))
        && scheduler.pool.join(deadline)
}

/// Waits for a worker to stop and become the finisher, and starts a thread if all are stuck. It
/// looks more than once, as a worker that was between polls may have begun another.
fn see_to_a_finisher(scheduler: &Scheduler, deadline: Option<Instant>) {
    let Scheduler { shutdown, workers, .. } = scheduler;
    let has_finisher = |state: &State| state.phase != Phase::NoFinisher;
    loop {
        let until = deadline.into_iter().fold(now() + WORKER_PATIENCE, Instant::min);
        if has_finisher(&shutdown.wait(Some(until), has_finisher)) {
            return;
        }
        // A worker that `block_in_place` has released may get no thread, if the pool is at its cap.
        if workers.iter().all(|it| it.polling.get().is_some() || !it.queues.is_owned()) {
            return finish_in_background(scheduler);
        }
        if deadline == Some(until) {
            return;
        }
    }
}

/// If the OS refuses the thread, the work falls to a worker that stops, to the last job's thread, or
/// to a later call of `shut_down`.
pub(crate) fn finish_in_background(scheduler: &Scheduler) {
    let finisher = scheduler.to_arc();
    let start = || scheduler.pool.start(move || finisher.finish_if_first());
    if scheduler.pool.admit_during(start).is_err() {
        scheduler.shutdown.state.lock().abandoned = true;
        // Pairs with the fence that the last job's thread passes before it looks for a shutdown.
        scheduler.stir_finisher();
        scheduler.finish_if_abandoned();
    }
}
