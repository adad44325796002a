//! How much time a worker has to spare.
//!
//! A request or a timer often costs less than the wake-up of a thread. Workers that are each part
//! idle pay for one on most events, where a single busy worker would pay for none. So a worker with
//! time to spare is *roomy*, and takes in the descriptors and timers of others. If all of the
//! runtime's work would fit in it, it also *keeps* its backlog to itself.

use std::time::{Duration, Instant};

/// Load is measured over this long. Shorter adapts sooner, and mistakes more bursts for trends.
const WINDOW: Duration = Duration::from_millis(4);
/// A worker that runs out of work less often than this loses little by it.
const ROOMY_LULLS: Duration = Duration::from_millis(2);
/// With lulls rarer than this, work comes in bursts that are worth sharing.
const KEEPING_LULLS: Duration = Duration::from_micros(500);
/// From this percentage of its time in tasks, a worker is full.
const FULL: u8 = 85;
/// If all the work fits in a worker again this soon after it shared it, sharing gained nothing, as
/// when another process has the other cores.
const IN_VAIN: Duration = Duration::from_millis(40);
/// The longest that a full worker keeps its work, after sharing it in vain several times.
const MAX_PATIENCE: Duration = Duration::from_millis(128);

pub(super) struct Load {
    window_start: Instant,
    busy: Duration,
    lulls: u32,
    /// The busy time of all workers when the window began, if it was asked for.
    total: Option<Duration>,
    /// While it keeps its work, when all of it last fitted.
    fitted_at: Option<Instant>,
    shared_at: Option<Instant>,
    patience: Duration,
}

impl Load {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            window_start: now,
            busy: Duration::ZERO,
            lulls: 0,
            total: None,
            fitted_at: None,
            shared_at: None,
            patience: Duration::ZERO,
        }
    }

    /// Notes that the worker found nothing to do.
    pub(super) fn note_lull(&mut self) {
        self.lulls += 1;
    }

    pub(super) fn keeps_work(&self) -> bool {
        self.fitted_at.is_some()
    }

    /// Adds a batch that took `busy`, and returns whether the window is over.
    #[inline]
    pub(super) fn record(&mut self, busy: Duration, now: Instant) -> bool {
        self.busy += busy;
        now >= self.window_start + WINDOW
    }

    /// Starts the next window. Returns the percentage of the last that was busy, if it is roomy.
    ///
    /// `total` gives the busy time of all workers so far. It is called only after many lulls.
    pub(super) fn judge(&mut self, now: Instant, total: impl FnOnce() -> Duration) -> Option<u8> {
        let window = now - std::mem::replace(&mut self.window_start, now);
        let (busy, lulls) = (std::mem::take(&mut self.busy), std::mem::take(&mut self.lulls));
        let percent = (100 * busy.as_nanos() / window.as_nanos()).min(100) as u8;
        let spare = |lull_every| percent < FULL && lull_every * lulls >= window;

        let before = std::mem::replace(&mut self.total, spare(KEEPING_LULLS).then(total));
        if before.zip(self.total).is_some_and(|(before, after)| after <= before + window) {
            self.keep_work(now);
        } else if self.fitted_at.take_if(|&mut at| now - at > self.patience).is_some() {
            self.shared_at = Some(now);
        }
        (spare(ROOMY_LULLS) || self.keeps_work()).then_some(percent)
    }

    fn keep_work(&mut self, now: Instant) {
        self.fitted_at = Some(now);
        self.patience = match self.shared_at.take() {
            Some(at) if now - at < IN_VAIN => (4 * self.patience).clamp(2 * WINDOW, MAX_PATIENCE),
            Some(_) => Duration::ZERO,
            // It wears off, so that a surge after a quiet spell is shared at once.
            None => self.patience.saturating_sub(WINDOW / 4),
        };
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    struct Runtime {
        load: Load,
        now: Instant,
        total: Duration,
    }

    impl Runtime {
        fn new() -> Self {
            let now = Instant::now();
            Self { load: Load::new(now), now, total: Duration::ZERO }
        }

        /// Runs windows with these percentages. Returns whether the worker is roomy, and keeps work.
        fn run(&mut self, windows: u32, own: u32, others: u32, lulls: u32) -> (bool, bool) {
            let mut roomy = false;
            for _ in 0..windows {
                self.now += WINDOW;
                self.total += WINDOW * (own + others) / 100;
                (0..lulls).for_each(|_| self.load.note_lull());
                assert!(self.load.record(WINDOW * own / 100, self.now));
                roomy = self.load.judge(self.now, || self.total).is_some();
            }
            (roomy, self.load.keeps_work())
        }
    }

    #[test]
    fn a_worker_with_time_to_spare_is_roomy_and_keeps_its_work_if_all_of_it_fits() {
        let after = |own, others, lulls| Runtime::new().run(2, own, others, lulls);
        assert_eq!(after(50, 50, 8), (true, true));
        assert_eq!([after(50, 51, 8), after(50, 0, 7), after(50, 0, 2)], [(true, false); 3]);
        assert_eq!([after(50, 0, 1), after(85, 0, 100)], [(false, false); 2]);
    }

    #[test]
    fn sharing_in_vain_grows_rare_and_a_quiet_spell_restores_it() {
        let mut runtime = Runtime::new();
        let full_windows_kept = |quiet| {
            assert_eq!(runtime.run(quiet, 50, 40, 20), (true, true));
            (0..).find(|_| !runtime.run(1, 100, 0, 0).1).unwrap()
        };
        assert_eq!([2, 2, 2, 2, 2, 130].map(full_windows_kept), [0, 2, 8, 32, 32, 0]);
    }
}
