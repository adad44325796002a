//! A schedule drawn from a seed, for tests. Each batch is then one poll, so the clock decides nothing.

use std::time::{Duration, Instant};

use super::Worker;
use crate::reactor::now;

/// How long a seeded run may have nothing to wait for. Only a thread that the runtime does not know
/// of can still wake it, and this gives such a thread time on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(3);

impl Worker<'_> {
    /// Brings a random task to the front of the queue.
    pub(super) fn pick_at_random(&self) {
        if self.scheduler.seed.is_some() {
            self.idle_since.set(None);
            self.queue.bring_forward(rt_task::random_below(self.station.queue.len() as u32));
        }
    }

    /// For a worker that is about to sleep: when to look again whether the run is stuck.
    ///
    /// # Panics
    /// If it is.
    pub(super) fn patience_ends(&self) -> Option<Instant> {
        let scheduler = self.scheduler;
        let seed = scheduler.config.seed.filter(|_| self.main.is_some())?;
        let timers = scheduler.services.deadlines().map_or(0, |deadlines| deadlines.pending());
        if timers > 0 || !scheduler.blocking.is_idle() {
            self.idle_since.set(None);
            return Some(now() + PATIENCE);
        }
        let since = self.idle_since.get().unwrap_or_else(now);
        self.idle_since.set(Some(since));
        assert!(
            now() < since + PATIENCE,
            "with RT_SEED={seed} nothing has run for {PATIENCE:?}, and no timer or blocking job is \
             pending, so the future of `block_on` still waits\n{}",
            (scheduler.config.describe)(scheduler)
        );
        Some(since + PATIENCE)
    }
}
