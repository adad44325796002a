//! Timestamps. Events are stamped with the cycle counter, which costs less than half of
//! `Instant::now`, and turned into time only for the report, at the rate seen over the whole session.

#![forbid(unsafe_code)]

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A reading of the clock, or the difference of two. Readings from two cores may be a little out of
/// order, so differences saturate.
pub(crate) type Ticks = u64;

#[inline]
pub(crate) fn now() -> Ticks {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    rt_task::cycles().unwrap_or_else(|| EPOCH.elapsed().as_nanos() as Ticks)
}

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockReading {
    pub(crate) ticks: Ticks,
    instant: Instant,
}

impl ClockReading {
    /// The closest of three tries, as the thread may lose its core between two readings.
    pub(crate) fn now() -> Self {
        let tries = [(); 3].map(|()| (now(), Instant::now(), now()));
        let closest = tries.into_iter().min_by_key(|&(before, _, after)| after.abs_diff(before));
        let (_, instant, ticks) = closest.expect("there are three");
        Self { ticks, instant }
    }
}

/// The time that a session covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Period {
    pub(crate) start: ClockReading,
    pub(crate) end: ClockReading,
}

impl Period {
    pub(crate) fn length(&self) -> Duration {
        self.end.instant.saturating_duration_since(self.start.instant)
    }

    pub(crate) fn ticks(&self) -> Ticks {
        self.end.ticks.saturating_sub(self.start.ticks)
    }

    /// It never gives less for more, so events keep their order.
    pub(crate) fn duration(&self, ticks: impl Into<u128>) -> Duration {
        let periods = ticks.into() as f64 / self.ticks().max(1) as f64;
        self.length().mul_f64(periods)
    }
}
