//! Timer coalescing: which timers share a wake-up.
//!
//! Waking a worker costs about as much as firing a hundred timers. So the wheel's alarm for a timer
//! may be rounded up to a *granularity*, and the timer then fires with all that are due by then.
//! Deadlines stay exact, so timers still fire in their order. A timer's *length* is the time from
//! when it is set to its deadline.
//!
//! | other timers of about its length | its granularity |
//! | --- | --- |
//! | are set now and then, or fall due together | none |
//! | have just been set for other times | a thousandth of its length |
//! | keep needing more than a wake-up a millisecond | about its length |
//!
//! No granularity is over 2^20 ns, about a millisecond. Each range of lengths is counted apart, so
//! many long timers, such as heartbeats and timeouts, delay no short sleep.

#![forbid(unsafe_code)]

use crate::monotonic::Nanos;

/// The coarsest granularity: about a millisecond, and so the most that a timer is late on purpose.
const COARSEST: Granularity = Granularity(20);
/// A timer shorter than this granularity has it, so that a loop of them sleeps and does not spin.
const FINEST: Granularity = Granularity(17);
/// The level of a [`LeakyBucket`] from which its timers get their coarse granularity: about 64
/// wake-ups more than it has drained. More keeps longer bursts exact, and spends more wake-ups on
/// them.
const BURST_LIMIT: Nanos = 64 * COARSEST.length();
/// Deadlines that are this close share a wake-up as they are.
const TOGETHER: Nanos = FINEST.length() / 2;
/// The ranges of lengths that have a bucket each: under 4 ms, under 16, under 64, under 256, and
/// longer.
const CLASSES: usize = 5;

/// A power of two of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Granularity(pub(super) u8);

impl Granularity {
    pub(super) const EXACT: Self = Self(0);

    /// The longest that is no longer than `length`.
    #[inline]
    fn within(length: Nanos) -> Self {
        Self((length.ilog2() as u8).min(COARSEST.0))
    }

    const fn length(self) -> Nanos {
        1 << self.0
    }

    /// Rounds up to the last nanosecond of a period, so that `NEVER` does not overflow.
    #[inline]
    pub(super) fn round_up(self, time: Nanos) -> Nanos {
        time | (self.length() - 1)
    }
}

#[derive(Default)]
pub(super) struct Coalescing([LeakyBucket; CLASSES]);

/// Measures how many wake-ups timers of one range of lengths have lately needed. Each timer that
/// needs its own adds its coarse granularity, and the level drains as time passes.
#[derive(Default)]
struct LeakyBucket {
    empty_at: Nanos,
    /// The deadline of the last timer that added to it.
    counted: Nanos,
}

impl Coalescing {
    /// The granularity of a timer that is set at `now` for `deadline`. `last` is the one that it
    /// had before: an interval that fired that late has a next wait that looks shorter than its
    /// period.
    #[inline]
    pub(super) fn granularity(
        &mut self,
        now: Nanos,
        deadline: Nanos,
        last: Granularity,
    ) -> Granularity {
        let wait = deadline.saturating_sub(now);
        if wait < FINEST.length() && last.0 <= FINEST.0 {
            return FINEST;
        }
        let length = wait.max(last.length());
        let coarse = Granularity::within(length.saturating_add(length / 2));
        let class = (length.ilog2().saturating_sub(COARSEST.0.into()) / 2) as usize;
        let LeakyBucket { empty_at, counted } = &mut self.0[class.min(CLASSES - 1)];
        let level = empty_at.saturating_sub(now);
        if deadline.abs_diff(*counted) >= TOGETHER {
            // No more than its wait, so that one task's loop never fills the bucket.
            let added = coarse.length().min(wait);
            (*empty_at, *counted) =
                (now.saturating_add((level + added).min(2 * BURST_LIMIT)), deadline);
        }
        match level {
            BURST_LIMIT.. => coarse,
            // Timers that were coalesced stay so when their tasks move to another worker's wheel.
            _ if level > COARSEST.length() && last == coarse => coarse,
            _ if level > COARSEST.length() => Granularity::within(length / 1000),
            _ => Granularity::EXACT,
        }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    const MILLISECOND: Nanos = 1_000_000;
    const SECOND: Nanos = 1000 * MILLISECOND;

    /// Runs intervals, each given by its period and its first deadline, on a wheel that wakes at
    /// their alarms. Returns the wake-ups in the fourth second, and the most that each was late in
    /// it.
    fn simulate(intervals: impl IntoIterator<Item = (Nanos, Nanos)>) -> (usize, Vec<Nanos>) {
        let mut timers =
            Vec::from_iter(intervals.into_iter().map(|it| (it, Granularity::EXACT, 0)));
        let (mut coalescing, mut wake_ups) = (Coalescing::default(), 0);
        loop {
            let now = timers.iter().map(|it| it.1.round_up(it.0.1)).min().unwrap();
            if now >= 4 * SECOND {
                return (wake_ups, timers.iter().map(|it| it.2).collect());
            }
            wake_ups += usize::from(now >= 3 * SECOND);
            for ((period, due), granularity, late) in timers.iter_mut().filter(|it| it.0.1 <= now) {
                *late = if now >= 3 * SECOND { (now - *due).max(*late) } else { 0 };
                *due += ((now - *due) / *period + 1) * *period;
                *granularity = coalescing.granularity(now, *due, *granularity);
            }
        }
    }

    fn spread(count: Nanos, period: Nanos) -> impl Iterator<Item = (Nanos, Nanos)> {
        (0..count).map(move |place| (period, period * place / count))
    }

    #[test]
    fn timers_that_are_alone_or_fall_due_together_are_on_time_unless_they_are_tiny() {
        for period in [FINEST.length(), 900_000, MILLISECOND, 5 * MILLISECOND, 300 * MILLISECOND] {
            assert_eq!(simulate([(period, 0)]).1, [0]);
            assert_eq!(simulate([(period, 0); 50]).1, [0; 50]);
        }
        assert!(simulate([(1000, 0)]).0 < 8000);
    }

    #[test]
    fn any_number_of_intervals_needs_little_more_than_a_wake_up_each_millisecond() {
        for period in [1000, 1250, 2500, 10_000, 100_000].map(|micros| micros * 1000) {
            for count in [1, 3, 5, 30, 300] {
                let (wake_ups, late) = simulate(spread(count, period));
                assert!(wake_ups <= 1150, "{wake_ups} for {count} of {period}");
                assert!(late.iter().all(|&late| late < COARSEST.length()));
            }
        }
    }

    #[test]
    fn dense_timers_delay_no_timer_of_another_length() {
        for (many, lone) in [(100, 1), (10, 1), (100, 10), (1, 10)] {
            let intervals = spread(300, many * MILLISECOND).chain([(lone * MILLISECOND, 7)]);
            assert_eq!(simulate(intervals).1.last(), Some(&0));
        }
    }

    #[test]
    fn a_burst_of_heartbeats_is_late_by_a_thousandth_and_a_later_one_is_on_time() {
        let mut coalescing = Coalescing::default();
        let mut set =
            |now, place| coalescing.granularity(now, now + SECOND + place, Granularity::EXACT);
        let granularities = Vec::from_iter((0..60).map(|place| set(0, place * 100_000)));
        assert!(
            granularities[2..]
                .iter()
                .all(|granularity| (500_000..=MILLISECOND).contains(&granularity.length()))
        );
        assert_eq!([granularities[0], set(2 * BURST_LIMIT, 0)], [Granularity::EXACT; 2]);
    }
}
