//! Real time as a count of nanoseconds, and cheap bounds on it.
//!
//! Reading the OS's clock costs more than all the rest of a timeout, and a timer seldom needs the
//! time itself. To set a deadline that is never early it needs a time that is *not before* now, and
//! to stay pending it needs to know that now is *before* its deadline. So each thread remembers its
//! last reading, and the cycle counter tells it, for less than half the cost, that the reading is
//! still under [`SLACK`] old. The counter is never converted into time, so there is nothing to
//! calibrate and nothing to drift.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Nanoseconds since the process first used a timer.
pub(crate) type Nanos = u64;

/// A deadline that no clock reaches.
pub(crate) const NEVER: Nanos = Nanos::MAX;

/// For how many cycles a reading is reused. More saves readings, and needs more [`SLACK`].
const FRESH_CYCLES: u64 = 4096;

/// The greatest age of a reading that is reused, and so the most that [`ceiling`] adds to a
/// deadline. It is twice as long as `FRESH_CYCLES` takes at 1 GHz, the slowest rate allowed for.
/// That leaves room for a slewed clock, and for the processor reading the counter ahead of earlier
/// instructions.
pub(crate) const SLACK: Nanos = 2 * FRESH_CYCLES;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Clone, Copy)]
struct Reading {
    /// Read before `time`, so that it cannot make `time` seem younger than it is.
    cycles: u64,
    time: Nanos,
}

thread_local! {
    static LAST: Cell<Reading> = const { Cell::new(Reading { cycles: 1 << 63, time: 0 }) };
}

#[inline]
pub(crate) fn from_duration(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

#[inline]
pub(crate) fn from_instant(instant: Instant) -> Nanos {
    from_duration(instant.saturating_duration_since(*EPOCH))
}

#[inline]
pub(crate) fn to_instant(time: Nanos) -> Instant {
    *EPOCH + Duration::from_nanos(time)
}

pub(crate) fn now() -> Nanos {
    from_duration(EPOCH.elapsed())
}

/// A time that is not before now, and at most [`SLACK`] after it. It never goes back on one thread.
#[inline]
pub(crate) fn ceiling() -> Nanos {
    recent() + SLACK
}

/// A time that is not after now, for free.
#[inline]
pub(crate) fn floor() -> Nanos {
    LAST.get().time
}

/// A time that is not after now, and that has reached `deadline` if now has.
#[inline]
pub(crate) fn floor_for(deadline: Nanos) -> Nanos {
    let last = floor();
    if last >= deadline {
        return last;
    }
    let recent = recent();
    if recent == last && deadline - last <= SLACK { now() } else { recent }
}

/// A reading that is under [`SLACK`] old.
#[inline]
fn recent() -> Nanos {
    let Some(cycles) = rt_task::cycles() else { return now() };
    let last = LAST.get();
    if cycles.wrapping_sub(last.cycles) < FRESH_CYCLES {
        return last.time;
    }
    rt_task::cold_path();
    let time = now();
    LAST.set(Reading { cycles, time });
    time
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_hold_at_every_age_of_the_last_reading() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut previous = 0;
        for _ in 0..20_000 {
            let resume = now() + random.u64(..2 * SLACK);
            while now() < resume {}

            let (before, ceiling, after) = (now(), ceiling(), now());
            assert!(before.max(previous) <= ceiling && ceiling <= after + SLACK);
            previous = ceiling;

            let deadline = (after + random.u64(..2 * SLACK)).saturating_sub(SLACK);
            let (before, floor, after) = (now(), floor_for(deadline), now());
            assert!(floor <= after && (before < deadline || floor >= deadline));
        }
    }
}
