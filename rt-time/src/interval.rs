//! Ticks on a schedule.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rt_task::spans::ResourceKind;

use crate::sleep::sleep_as;
use crate::{Instant, Sleep};

/// A tick that is at most this late is taken to be scheduling delay, and does not count as missed.
const TOLERANCE: Duration = Duration::from_millis(5);

/// Ticks now, and then every `period`.
///
/// # Panics
///
/// If `period` is zero, and outside a runtime.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`.
///
/// # Panics
///
/// If `period` is zero, and outside a runtime.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(
        !period.is_zero(),
        "`period` must be non-zero. To let other tasks run without waiting, use `yield_now`"
    );
    let next = Box::pin(sleep_as(ResourceKind::Interval, start));
    Interval { next, period, missed: MissedTickBehavior::default() }
}

/// When an [`Interval`] ticks next, after a tick that was taken more than 5 ms late.
///
/// With a period of 10 s, if the tick that was due at 10 is taken at 33:
///
/// | policy | the next ticks come at |
/// | --- | --- |
/// | `Burst` | 33 (for 20), 33 (for 30), 40, 50 |
/// | `Delay` | 43, 53, 63 |
/// | `Skip` | 40, 50, 60 |
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum MissedTickBehavior {
    /// Keeps the number of ticks: the missed ones come at once.
    #[default]
    Burst,
    /// Keeps the gap between ticks: the schedule starts again from the late one.
    Delay,
    /// Keeps the schedule: the missed ticks are left out.
    Skip,
}

/// Ticks on a schedule, which the time spent between ticks does not shift. [`interval`] and
/// [`interval_at`] make one.
#[derive(Debug)]
pub struct Interval {
    next: Pin<Box<Sleep>>,
    period: Duration,
    missed: MissedTickBehavior,
}

impl Interval {
    /// Waits for the next tick, and gives the time at which it was due.
    ///
    /// Cancel-safe: a call that is dropped uses up no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Takes the next tick if it is due, and gives the time at which it was. Otherwise the waker of
    /// the latest call is woken when it is.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(self.next.as_mut().poll(cx));
        let due = self.deadline();
        self.reset_at(self.schedule_from(due).saturating_add(self.period));
        Poll::Ready(due)
    }

    /// The time from which the period after the tick that was `due` counts.
    fn schedule_from(&self, due: Instant) -> Instant {
        if self.missed == MissedTickBehavior::Burst {
            return due;
        }
        let now = self.next.now();
        let late = now - due;
        match self.missed {
            _ if late <= TOLERANCE => due,
            MissedTickBehavior::Skip => {
                let past_tick = late.as_nanos() % self.period.as_nanos();
                now - Duration::from_nanos(past_tick.try_into().unwrap_or(u64::MAX))
            }
            _ => now,
        }
    }

    /// Makes the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Makes the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        self.reset_at(self.next.now().saturating_add(after));
    }

    /// Makes the next tick due at `deadline`, and forgets any that were missed. A deadline in the
    /// past is caught up with as [`MissedTickBehavior`] says.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.next.as_mut().reset(deadline);
    }

    /// What happens after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.missed
    }

    /// Sets what happens after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.missed = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }
}
