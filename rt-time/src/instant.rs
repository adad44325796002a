//! A point in time by the runtime's clock.

#![forbid(unsafe_code)]

use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::Duration;
use std::{fmt, time};

use crate::clock::END;
use crate::monotonic::{self, NEVER, Nanos};
use crate::service::{self, TimersView};

/// A [`std::time::Instant`] that follows the runtime's clock when a test [pauses](crate::pause()) it.
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Instant(time::Instant);

impl Instant {
    /// The time by the current runtime's clock, or the real time outside a runtime.
    #[inline]
    pub fn now() -> Self {
        match service::simulated_now() {
            Some(END) => Self::past_the_end(),
            simulated => Self::now_or(simulated),
        }
    }

    #[cold]
    fn past_the_end() -> Self {
        Self::from_nanos(END) + TimersView::current(|view| view.clock().past_end())
    }

    #[inline]
    pub(crate) fn now_or(simulated: Option<Nanos>) -> Self {
        simulated.map_or_else(|| Self(time::Instant::now()), Self::from_nanos)
    }

    pub(crate) fn from_nanos(time: Nanos) -> Self {
        Self(monotonic::to_instant(time))
    }

    #[inline]
    pub(crate) fn nanos(self) -> Nanos {
        monotonic::from_instant(self.0)
    }

    /// `self + duration`, or a time that never comes if there is no such instant.
    #[inline]
    pub(crate) fn saturating_add(self, duration: Duration) -> Self {
        self.checked_add(duration).unwrap_or_else(|| Self::from_nanos(NEVER))
    }

    /// Wraps the standard library's instant.
    #[inline]
    pub fn from_std(std: time::Instant) -> Self {
        Self(std)
    }

    /// Unwraps the standard library's instant.
    #[inline]
    pub fn into_std(self) -> time::Instant {
        self.0
    }

    /// The time from `earlier` to this, or zero if `earlier` is later.
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }

    /// The time from `earlier` to this, or `None` if `earlier` is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_duration_since(earlier.0)
    }

    /// The time from `earlier` to this, or zero if `earlier` is later.
    #[inline]
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    /// The time from this to [now](Self::now), or zero if this is still to come.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// `self + duration`, or `None` where that would overflow.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    /// `self - duration`, or `None` where that would overflow.
    #[inline]
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub(duration).map(Self)
    }
}

impl From<time::Instant> for Instant {
    #[inline]
    fn from(time: time::Instant) -> Self {
        Self(time)
    }
}

impl From<Instant> for time::Instant {
    #[inline]
    fn from(time: Instant) -> Self {
        time.0
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Duration> for Instant {
    #[inline]
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration)
    }
}

impl SubAssign<Duration> for Instant {
    #[inline]
    fn sub_assign(&mut self, duration: Duration) {
        self.0 -= duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
