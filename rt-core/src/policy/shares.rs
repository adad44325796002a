//! Dividing a worker's time among its lanes, by deficit round robin.
//!
//! Each lane has credit, which its polls use up. The next task comes from the first lane that has
//! tasks and credit. When there is none, a new round gives every lane more. So a lane that needs
//! little always has credit, and goes first if it comes first, while none can starve another.

use super::tuning::{BURST, Nanos, ROUND, SLICE};
use crate::queue::Lane;

const LANES: usize = Lane::ALL.len();

#[derive(Clone, Copy, Default)]
pub(crate) struct LaneSet(u8);

impl LaneSet {
    const ALL: Self = Self(u8::MAX);
    const BULK: Self = Self::of(&[Lane::Injected, Lane::Ready, Lane::Overflow]);
    const YIELDERS: Self = Self::of(&[Lane::Overtaking, Lane::Yielded]);

    const fn of(lanes: &[Lane]) -> Self {
        match lanes {
            [] => Self(0),
            [lane, rest @ ..] => Self(1 << *lane as u8 | Self::of(rest).0),
        }
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, lane: Lane, is_in: bool) {
        self.0 = self.0 & !(1 << lane as u8) | u8::from(is_in) << lane as u8;
    }

    fn has(self, lane: Lane) -> bool {
        self.0 & 1 << lane as u8 != 0
    }

    /// How many lanes are in both sets.
    fn common(self, other: Self) -> Nanos {
        (self.0 & other.0).count_ones().into()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shares {
    credit: [i64; LANES],
    /// The lanes whose credit is above zero.
    funded: LaneSet,
    /// The most that one charge to a lane counts for. It doubles while the lane's polls stay long. So
    /// a single blocking call, or a pause of the whole thread, does not cost later tasks their turn.
    limit: [Nanos; LANES],
}

/// The most credit that a lane can save up.
const fn burst(lane: Lane) -> i64 {
    (if matches!(lane, Lane::Events | Lane::Injected) { BURST } else { SLICE }).cast_signed()
}

impl Shares {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { credit: Lane::ALL.map(burst), funded: LaneSet::ALL, limit: [SLICE; LANES] }
    }

    /// Notes that `lane` ran for `time`, and returns whether it has credit left.
    #[inline]
    pub(crate) fn charge(&mut self, lane: Lane, time: Nanos) -> bool {
        let (credit, limit) = (&mut self.credit[lane as usize], &mut self.limit[lane as usize]);
        let charge = time.min(*limit);
        *limit = (2 * charge).max(*limit);
        *credit -= charge.cast_signed();
        self.funded.set(lane, *credit > 0);
        *credit > 0
    }

    pub(crate) fn has_credit(&self, lane: Lane) -> bool {
        self.funded.has(lane)
    }

    /// Which of the lanes that are `waiting` runs next.
    #[inline]
    pub(crate) fn pick(&mut self, waiting: LaneSet) -> Option<Lane> {
        if waiting.0 != 0 && waiting.0 & self.funded.0 == 0 {
            self.start_round(waiting);
        }
        Lane::ALL.get((waiting.0 & self.funded.0).trailing_zeros() as usize).copied()
    }

    /// Adds as many rounds as it takes for one of the lanes that are `waiting` to have credit.
    #[cold]
    fn start_round(&mut self, waiting: LaneSet) {
        let kinds = [LaneSet::BULK, LaneSet::YIELDERS];
        let quantum = |lane| match kinds.into_iter().find(|kind| kind.has(lane)) {
            Some(kind) => SLICE / waiting.common(kind).max(1),
            None => {
                ROUND - kinds.map(|kind| SLICE * waiting.common(kind).min(1)).iter().sum::<u64>()
            }
        };
        let owed = |lane: Lane| self.credit[lane as usize].unsigned_abs() / quantum(lane) + 1;
        let rounds = Lane::ALL.into_iter().filter(|&lane| waiting.has(lane)).map(owed).min();
        for lane in Lane::ALL {
            let credit = &mut self.credit[lane as usize];
            *credit =
                burst(lane).min(*credit + (rounds.unwrap_or(0) * quantum(lane)).cast_signed());
            self.funded.set(lane, *credit > 0);
            if *credit == burst(lane) && !waiting.has(lane) {
                self.limit[lane as usize] = SLICE;
            }
        }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use Lane::*;

    use super::*;

    /// The percentage of ten seconds that each lane gets, if it always has a poll of that length.
    fn percentages<const N: usize>(polls: [(Lane, Nanos); N]) -> [Nanos; N] {
        let (mut shares, mut spent) = (Shares::new(), [0; N]);
        let waiting = LaneSet::of(&polls.map(|(lane, _)| lane));
        while spent.iter().sum::<Nanos>() < 10_000_000_000 {
            let lane = shares.pick(waiting).unwrap();
            let place = polls.iter().position(|poll| poll.0 == lane).unwrap();
            shares.charge(lane, polls[place].1);
            spent[place] += polls[place].1;
        }
        spent.map(|time| (time + 50_000_000) / 100_000_000)
    }

    #[test]
    fn each_kind_gets_a_fifth_however_long_its_polls_and_the_others_are() {
        let lengths = [20_000, 300_000, 5_000_000];
        for (events, ready, yielded) in (0..27).map(|n| (n % 3, n / 3 % 3, n / 9)) {
            let polls = [(Events, events), (Ready, ready), (Yielded, yielded)];
            let shares = percentages(polls.map(|(lane, length)| (lane, lengths[length])));
            assert!(shares[0] >= 50 && shares[1] >= 20 && shares[2] >= 20, "{shares:?}");
        }
    }

    #[test]
    fn events_get_what_the_others_do_not_need_and_the_lanes_of_a_kind_divide_its_share() {
        let poll = |lane| (lane, 10_000);
        assert_eq!(percentages([Events, Yielded].map(poll)), [78, 22]);
        assert_eq!(percentages([Ready, Overflow, Yielded].map(poll)), [25, 25, 50]);
        assert_eq!(percentages([Events, Overtaking, Yielded].map(poll)), [78, 11, 11]);
    }

    #[test]
    fn an_event_goes_first_after_any_amount_of_bulk_work_and_after_one_event_that_blocked() {
        let (mut shares, both) = (Shares::new(), LaneSet::of(&[Events, Ready]));
        for _ in 0..100 {
            for _ in 0..20 {
                assert_eq!(shares.pick(LaneSet::of(&[Ready])), Some(Ready));
                shares.charge(Ready, 50_000);
            }
            assert_eq!(shares.pick(both), Some(Events));
            shares.charge(Events, 1_000_000_000);
            assert_eq!(shares.pick(both), Some(Events));
        }
        assert_eq!(shares.pick(LaneSet::default()), None);
    }
}
