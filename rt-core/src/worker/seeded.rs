//! Noticing that a run with a seed is stuck.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use rt_task::clock;

use super::Worker;

/// How long a seeded run may have nothing to wait for. Only a thread that the runtime does not know
/// of can still wake it, and this gives such a thread time on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(3);

impl Worker<'_> {
    /// For a worker that is about to wait: when to look again whether the run is stuck.
    pub(super) fn patience_ends(&self) -> Option<Instant> {
        let scheduler = self.scheduler;
        scheduler.config.seed.filter(|_| self.main.is_some())?;
        let (now, polls) = (clock::exact(), self.state.counters.polls.get());
        let timers = scheduler.services.deadlines().map_or(0, |deadlines| deadlines.pending());
        let is_idle = timers == 0 && scheduler.pool.is_idle();
        let since =
            self.idle_since.get().filter(|it| is_idle && it.1 == polls).map_or(now, |it| it.0);
        self.idle_since.set(is_idle.then_some((since, polls)));
        Some(clock::to_instant(since) + PATIENCE)
    }

    /// For a worker that has waited, and found nothing to run.
    ///
    /// # Panics
    /// If the run is stuck.
    pub(super) fn assert_not_stuck(&self) {
        let config = &self.scheduler.config;
        if let Some((seed, end)) = config.seed.zip(self.patience_ends()) {
            assert!(
                clock::to_instant(clock::exact()) < end,
                "with RT_SEED={seed} nothing has run for {PATIENCE:?}, and no timer or blocking job is \
                 pending, so the future of `block_on` still waits\n{}",
                (config.describe)(self.scheduler)
            );
        }
    }
}
