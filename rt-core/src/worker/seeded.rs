//! Noticing that a run with a seed is stuck.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::time::{Duration, Instant};

use rt_task::clock;

use super::Worker;
use crate::policy::tuning::Nanos;

/// How long a seeded run may have nothing to wait for. Only a thread that the runtime does not know
/// of can still wake it, and this gives such a thread time on a loaded machine. It is also how often
/// a run that goes on is searched for a deadlock.
const PATIENCE: Duration = Duration::from_secs(3);

/// What the worker of a seeded run remembers.
#[derive(Default)]
pub(super) struct Progress {
    /// Since when nothing has been able to happen, and the count of polls then.
    idle_since: Cell<Option<(Nanos, u64)>>,
    /// When the run was last searched for a deadlock.
    searched_at: Cell<Nanos>,
    /// The count of spawns and ends at that search, and since when it has been so.
    turnover: Cell<(u64, Nanos)>,
}

impl Worker<'_> {
    /// Like [`run`](Self::run), for the worker of a `block_on`.
    ///
    /// # Panics
    /// If the run has a seed, and is stuck.
    pub(super) fn run_main(&self, done: &Cell<bool>) {
        if self.scheduler.config.seed.is_none() {
            return self.run(done);
        }
        self.progress.searched_at.set(clock::exact());
        self.progress.turnover.set((self.turnover(), clock::exact()));
        while self.is_held() && !done.get() && !self.scheduler.is_closed() {
            self.assert_no_deadlock();
            if !done.get() {
                self.step();
            }
        }
    }

    fn turnover(&self) -> u64 {
        self.scheduler.spawned().wrapping_add(self.state.counters.finishes.get())
    }

    /// For a worker that is about to wait: when to look again whether the run is stuck.
    pub(super) fn patience_ends(&self) -> Option<Instant> {
        self.scheduler.config.seed.filter(|_| self.main.is_some() && clock::EXISTS)?;
        let searched_at = self.progress.searched_at.get();
        let since = self.idle_since().map_or(searched_at, |since| since.min(searched_at));
        Some(clock::to_instant(since) + PATIENCE)
    }

    fn idle_since(&self) -> Option<Nanos> {
        let (scheduler, polls) = (self.scheduler, self.state.counters.polls.get());
        let timers = scheduler.services.deadlines().map_or(0, |deadlines| deadlines.pending());
        let known = self.progress.idle_since.get().filter(|it| it.1 == polls);
        let is_idle = timers == 0 && scheduler.pool.is_idle();
        let since = is_idle.then(|| known.unwrap_or((clock::exact(), polls)));
        self.progress.idle_since.set(since);
        Some(since?.0)
    }

    /// For a worker that has waited, and found nothing to run.
    ///
    /// # Panics
    /// If the run is stuck.
    pub(super) fn assert_not_stuck(&self) {
        let config = &self.scheduler.config;
        let Some(seed) = config.seed.filter(|_| self.main.is_some()) else { return };
        assert!(
            self.idle_since().is_none_or(|since| elapsed(since) < PATIENCE),
            "with RT_SEED={seed} nothing has run for {PATIENCE:?}, and no timer or blocking job is \
             pending, so the future of `block_on` still waits\n{}",
            (config.diagnosis.describe)(self.scheduler)
        );
        self.assert_no_deadlock();
    }

    /// Tasks that loop on timers keep a run from going idle, however stuck the rest of it is. So
    /// this checks a busy run too, every few seconds.
    fn assert_no_deadlock(&self) {
        let (config, progress) = (&self.scheduler.config, &self.progress);
        // A dump does not list queued tasks, so it is best taken when there are none.
        if elapsed(progress.searched_at.get()) < PATIENCE * if self.backlog() == 0 { 1 } else { 2 }
        {
            return;
        }
        let (now, turnover) = (clock::exact(), self.turnover());
        progress.searched_at.set(now);
        progress.turnover.update(|known| if known.0 == turnover { known } else { (turnover, now) });
        // A run in which nothing at all can happen has a message of its own.
        if (self.backlog() > 0 || self.idle_since().is_none())
            && let Some(seed) = config.seed
            && let Some(why) =
                (config.diagnosis.why_stuck)(self.scheduler, elapsed(progress.turnover.get().1))
        {
            panic!("with RT_SEED={seed} {why}");
        }
    }
}

fn elapsed(since: Nanos) -> Duration {
    Duration::from_nanos(clock::exact().saturating_sub(since))
}
