//! Times as C has them: nanoseconds on the clock of `rt_now`.

use std::time::{Duration, Instant};

use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::status::RT_FOREVER;
use crate::sys::monotonic_nanos;

/// One moment on C's clock and on Rust's, so that a deadline is converted without reading either.
pub(crate) struct Epoch(i64, Instant);

impl Epoch {
    /// Timers are late by the gap between the two readings, so this keeps the best of a few.
    pub(crate) fn new() -> Self {
        let read = |_| (monotonic_nanos(), Instant::now(), monotonic_nanos());
        let best = (0..4).map(read).min_by_key(|&(before, _, after)| after - before);
        best.map(|(before, instant, _)| Self(before, instant)).expect("there are four")
    }

    #[inline]
    pub(crate) fn instant(&self, nanos: i64) -> rt_time::Instant {
        // Every platform's `Instant` holds the three centuries that an `i64` does.
        (self.1 + Duration::from_nanos(nanos.saturating_sub(self.0).max(0).cast_unsigned())).into()
    }
}

/// The deadline that is `nanos` from now.
#[inline]
pub(crate) fn deadline_after(nanos: i64) -> Result<i64> {
    ensure(nanos >= RT_FOREVER, Invalid::NegativeTime)?;
    Ok(if nanos == RT_FOREVER { i64::MAX } else { monotonic_nanos().saturating_add(nanos) })
}
