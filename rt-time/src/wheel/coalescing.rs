//! Which timers share a wake-up.
//!
//! Waking a worker costs as much as firing a hundred timers. So where timers are set faster than one
//! a millisecond for a while, the wheel's alarm for each is rounded up to a *grain* of time, and it
//! fires with all that are due by then. Deadlines stay exact, so timers still fire in their order.
//! Timers that are few or far apart have no grain, and are on time.

#![forbid(unsafe_code)]

use crate::monotonic::Nanos;

/// The coarsest grain: about a millisecond, and so the most that a timer is late on purpose.
const COARSEST: Grain = Grain(20);
/// A timer shorter than this grain has it, so that a loop of them sleeps and does not spin.
const FINEST: Grain = Grain(17);
/// How far a burst of timers can run ahead of one for each grain before they share wake-ups.
const ALLOWANCE: Nanos = 64 * COARSEST.length();
/// Timers from this length up are counted apart, so that heartbeats and timeouts delay no short sleep.
const LONG: Nanos = 100 * COARSEST.length();

/// A power of two of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Grain(pub(super) u8);

impl Grain {
    pub(super) const EXACT: Self = Self(0);

    const fn length(self) -> Nanos {
        1 << self.0
    }

    /// It keeps the end of time where it is.
    #[inline]
    pub(super) fn round_up(self, time: Nanos) -> Nanos {
        time | (self.length() - 1)
    }
}

/// A leaky bucket for short timers and one for long: when each will be empty.
#[derive(Default)]
pub(super) struct Coalescing([Nanos; 2]);

impl Coalescing {
    /// The grain of a timer of `length` that is set at `now`, beside so many `others`.
    #[inline]
    pub(super) fn grain(&mut self, now: Nanos, length: Nanos, others: usize) -> Grain {
        if length < FINEST.length() {
            return FINEST;
        }
        // At most a quarter of its length, so that one task's loop never fills the bucket.
        let grain = Grain((length.ilog2() as u8 - 2).min(COARSEST.0));
        let empty_at = &mut self.0[usize::from(length >= LONG)];
        let level = (empty_at.saturating_sub(now) + grain.length()).min(2 * ALLOWANCE);
        *empty_at = now.saturating_add(level);
        if level > ALLOWANCE && others > 0 { grain } else { Grain::EXACT }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const MILLISECOND: Nanos = 1_000_000;

    /// The wake-ups for the second of two seconds in which a timer of `length` is set every `gap`, and
    /// the most that one of those is late.
    fn wake_ups(coalescing: &mut Coalescing, length: Nanos, gap: Nanos) -> (usize, Nanos) {
        let (mut alarms, mut late) = (BTreeSet::new(), 0);
        for now in (0..2000 * MILLISECOND).step_by(gap as usize) {
            let alarm = coalescing.grain(now, length, 1).round_up(now + length);
            if now >= 1000 * MILLISECOND {
                alarms.insert(alarm);
                late = late.max(alarm - now - length);
            }
        }
        (alarms.len(), late)
    }

    #[test]
    fn a_loop_of_sleeps_is_on_time_unless_they_are_tiny() {
        for length in [FINEST.length(), 900_000, 5 * MILLISECOND, 300 * MILLISECOND] {
            assert_eq!(wake_ups(&mut Coalescing::default(), length, length).1, 0);
        }
        assert!(wake_ups(&mut Coalescing::default(), 1000, 1000).0 < 8000);
    }

    #[test]
    fn many_timers_share_a_wake_up_each_millisecond_and_delay_no_short_one() {
        for length in [10 * MILLISECOND, 1000 * MILLISECOND] {
            let coalescing = &mut Coalescing::default();
            let (wake_ups, late) = wake_ups(coalescing, length, 100_000);
            assert!(wake_ups <= 1000 && late < COARSEST.length());
            let other_kind = 1010 * MILLISECOND - length;
            assert_eq!(coalescing.grain(2000 * MILLISECOND, other_kind, 9), Grain::EXACT);
        }
    }

    #[test]
    fn a_timer_is_on_time_if_it_is_alone_or_the_others_are_long_past() {
        let (coalescing, end) = (&mut Coalescing::default(), 2000 * MILLISECOND);
        wake_ups(coalescing, LONG, 1000);
        let grains = [(end, 1), (end, 0), (end + 2 * ALLOWANCE, 1)];
        let grains = grains.map(|(now, others)| coalescing.grain(now, LONG, others));
        assert_eq!(grains, [COARSEST, Grain::EXACT, Grain::EXACT]);
    }
}
