//! Whether a worker that serves descriptors has time to spare.
//!
//! A request often costs less than the wake-up of a thread. Workers that are each part idle pay for
//! one on most requests, where a single busy worker would pay for none. So a worker with time to
//! spare is *roomy*: it keeps its work, and takes in the descriptors of others.

use std::time::{Duration, Instant};

/// Load is measured over this long. Shorter adapts sooner, and mistakes more bursts for trends.
const WINDOW: Duration = Duration::from_millis(4);
/// A worker that runs out of work less often than this loses little by it.
const LULL_EVERY: Duration = Duration::from_micros(500);
/// From this percentage of its time in tasks, a worker is full.
const FULL: u8 = 85;
/// A worker that is roomy again this soon after it shared its work gained nothing by sharing, as
/// when another process has the other cores.
const IN_VAIN: Duration = Duration::from_millis(40);
/// The longest that a full worker keeps its work, after sharing it in vain several times.
const MAX_PATIENCE: Duration = Duration::from_millis(128);

pub(super) struct Load {
    window_start: Instant,
    busy: Duration,
    lulls: u32,
    /// When it last had time to spare, while it is roomy.
    roomy: Option<Instant>,
    shared_at: Option<Instant>,
    patience: Duration,
}

/// What a window showed.
#[derive(Debug, PartialEq)]
pub(super) struct Verdict {
    pub(super) percent: u8,
    pub(super) roomy: bool,
}

impl Load {
    pub(super) fn new(now: Instant) -> Self {
        let (busy, patience) = (Duration::ZERO, Duration::ZERO);
        Self { window_start: now, busy, lulls: 0, roomy: None, shared_at: None, patience }
    }

    /// Notes that the worker found nothing to do.
    pub(super) fn note_lull(&mut self) {
        self.lulls += 1;
    }

    /// Adds a batch that took `busy`, and gives a verdict if that ends a window.
    pub(super) fn record(&mut self, busy: Duration, now: Instant) -> Option<Verdict> {
        self.busy += busy;
        let window = now.saturating_duration_since(self.window_start);
        if window < WINDOW {
            return None;
        }
        let percent = (100.0 * self.busy.div_duration_f32(window)).min(100.0) as u8;
        if percent < FULL && LULL_EVERY * self.lulls >= window {
            self.become_roomy(now);
        } else if self.roomy.take_if(|&mut at| now - at > self.patience).is_some() {
            self.shared_at = Some(now);
        }
        (self.window_start, self.busy, self.lulls) = (now, Duration::ZERO, 0);
        Some(Verdict { percent, roomy: self.roomy.is_some() })
    }

    fn become_roomy(&mut self, now: Instant) {
        self.roomy = Some(now);
        match self.shared_at.take() {
            Some(at) if now - at < IN_VAIN => {
                self.patience = (4 * self.patience).clamp(2 * WINDOW, MAX_PATIENCE);
            }
            Some(_) => self.patience = Duration::ZERO,
            // Patience wears off, so that a surge after a quiet spell is shared at once.
            None => self.patience = self.patience.saturating_sub(WINDOW),
        }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    struct Clock(Load, Instant);

    impl Clock {
        fn new() -> Self {
            let now = Instant::now();
            Self(Load::new(now), now)
        }

        /// Runs one window, and returns whether the worker is then roomy.
        fn window(&mut self, percent: u32, lulls: u32) -> bool {
            self.1 += WINDOW;
            (0..lulls).for_each(|_| self.0.note_lull());
            self.0.record(WINDOW * percent / 100, self.1).unwrap().roomy
        }

        /// How many full windows pass before it shares.
        fn fill(&mut self) -> usize {
            (1..).find(|_| !self.window(100, 0)).unwrap()
        }
    }

    #[test]
    fn only_a_worker_with_time_to_spare_and_many_lulls_is_roomy() {
        let roomy = |percent, lulls| Clock::new().window(percent, lulls);
        assert!(roomy(50, 8) && !roomy(50, 7) && !roomy(90, 100));
    }

    #[test]
    fn sharing_in_vain_grows_rare_and_a_quiet_spell_restores_it() {
        let mut clock = Clock::new();
        let mut cycle = |quiet| {
            (0..quiet).for_each(|_| assert!(clock.window(50, 20)));
            clock.fill()
        };
        assert_eq!([1, 1, 1, 1, 1, 40].map(&mut cycle), [1, 3, 9, 33, 33, 1]);
    }
}
