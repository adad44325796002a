//! A runtime's clock: real time, until a test pauses it.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rt_task::loom::Mutex;

use crate::monotonic::{self, NEVER, Nanos};

static ANY_WAS_PAUSED: AtomicBool = AtomicBool::new(false);

pub(crate) struct PausableClock {
    /// False until the first pause, so that real time costs no lock. It publishes nothing: whoever
    /// reads true takes the lock.
    simulated: AtomicBool,
    state: Mutex<ClockState>,
}

struct ClockState {
    /// What the clock showed when it was last paused, moved or resumed.
    base: Nanos,
    /// The real time at which it was resumed, unless it is paused.
    running_since: Option<Nanos>,
    /// How far it has been advanced past [`END`]. Timers stop there, but `Instant::now` adds this.
    past_end: Duration,
}

/// The last time that a timer can have.
pub(crate) const END: Nanos = NEVER - 1;
/// About a million years, which any `Instant` can take.
const MAX_PAST_END: Duration = Duration::from_secs(1 << 45);

impl ClockState {
    const REAL: Self = Self { base: 0, running_since: Some(0), past_end: Duration::ZERO };

    fn now(&self) -> Nanos {
        let run = self.running_since.map_or(0, |since| monotonic::now() - since);
        self.base.saturating_add(run).min(END)
    }
}

impl PausableClock {
    pub(crate) fn new() -> Self {
        Self { simulated: AtomicBool::new(false), state: Mutex::new(ClockState::REAL) }
    }

    /// False in a process that has never paused a clock, which then need not look for one.
    #[inline]
    pub(crate) fn any_was_paused() -> bool {
        ANY_WAS_PAUSED.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_real(&self) -> bool {
        !self.simulated.load(Relaxed)
    }

    /// The time, unless it is simply the real time.
    #[inline]
    pub(crate) fn simulated_now(&self) -> Option<Nanos> {
        (!self.is_real()).then(|| self.read())
    }

    #[cold]
    fn read(&self) -> Nanos {
        self.state.lock().now()
    }

    pub(crate) fn is_paused(&self) -> bool {
        !self.is_real() && self.state.lock().running_since.is_none()
    }

    /// The real time at which the clock will show `time`, unless it is paused.
    pub(crate) fn real_time_of(&self, time: Nanos) -> Option<Nanos> {
        if self.is_real() {
            return Some(time);
        }
        let state = self.state.lock();
        Some(state.running_since?.saturating_add(time.saturating_sub(state.base)))
    }

    /// False if it was paused already.
    pub(crate) fn pause(&self) -> bool {
        let mut state = self.state.lock();
        ANY_WAS_PAUSED.store(true, Relaxed);
        self.simulated.store(true, Relaxed);
        state.base = state.now();
        state.running_since.take().is_some()
    }

    /// False if it was not paused.
    pub(crate) fn resume(&self) -> bool {
        let mut state = self.state.lock();
        let paused = state.running_since.is_none();
        state.running_since.get_or_insert_with(monotonic::now);
        paused
    }

    /// Moves a paused clock from `now` forward to `to(now)`. Gives the new time, or `None` if the
    /// clock is not paused.
    pub(crate) fn advance(&self, to: impl FnOnce(Nanos) -> Nanos) -> Option<Nanos> {
        let mut state = self.state.lock();
        state.running_since.is_none().then(|| {
            state.base = to(state.base).clamp(state.base, END);
            state.base
        })
    }

    /// Like [`advance`](Self::advance), by `duration`. False if the clock is not paused.
    pub(crate) fn advance_by(&self, duration: Duration) -> bool {
        let mut excess = Duration::ZERO;
        let moved = self.advance(|now| {
            excess = duration.saturating_sub(Duration::from_nanos(END - now));
            now.saturating_add(monotonic::from_duration(duration))
        });
        let past_end = &mut self.state.lock().past_end;
        *past_end = past_end.saturating_add(excess).min(MAX_PAST_END);
        moved.is_some()
    }

    #[cold]
    pub(crate) fn past_end(&self) -> Duration {
        self.state.lock().past_end
    }

    /// Goes back to real time, because nothing is left that could move a paused clock.
    pub(crate) fn end_simulation(&self) {
        let mut state = self.state.lock();
        *state = ClockState::REAL;
        self.simulated.store(false, Relaxed);
    }
}
