//! What share of a thread each lane and each class gets.

use std::cmp::Ordering;

use rt_task::{Class, Priority};

use super::shares::{Flow, Set};
use super::tuning::{BURST, LOOK, Nanos, OUTRANKED, ROUND, SLICE};
use crate::queue::Lane;

const INJECTED: &[Lane] = &[Lane::Injected];
const BULK: &[Lane] = &[Lane::Ready, Lane::Overflow];
const YIELDERS: &[Lane] = &[Lane::Overtaking, Lane::Yielded];

impl Flow for Lane {
    const ALL: &'static [Self] = &Self::ALL;
    const FORGIVES_AFTER_IDLING: bool = true;

    #[inline(always)]
    fn index(self) -> usize {
        self as usize
    }

    #[inline(always)]
    fn opening_credit(self) -> i64 {
        self.burst(Set::EMPTY).cast_signed()
    }

    /// Tasks that other threads have spawned get a slice, since they are often requests. The other
    /// waiting lanes of bulk work divide one between them, and so do those of yielders. The waiting
    /// lanes of events divide the rest of the round.
    #[inline(always)]
    fn quantum(self, waiting: Set<Self>) -> Nanos {
        let kinds = [INJECTED, BULK, YIELDERS];
        match kinds.into_iter().find(|kind| kind.contains(&self)) {
            Some(kind) => SLICE / waiting.count_of(kind).max(1),
            None => {
                let others: Nanos =
                    kinds.map(|it| SLICE * waiting.count_of(it).min(1)).iter().sum();
                (ROUND - others) / waiting.count_of(&Lane::EVENTS).max(1)
            }
        }
    }

    #[inline(always)]
    fn burst(self, _: Set<Self>) -> Nanos {
        if matches!(self, Self::Woken | Self::Events | Self::Ongoing | Self::Injected) {
            BURST
        } else {
            SLICE
        }
    }
}

/// How `class` ranks beside the highest that is waiting.
fn rank(class: Class, waiting: Set<Class>) -> Ordering {
    waiting.first().map_or(Ordering::Equal, |top| class.priority().cmp(&top.priority()))
}

impl Flow for Class {
    const ALL: &'static [Self] = &Self::ALL;
    const FORGIVES_AFTER_IDLING: bool = false;

    #[inline(always)]
    fn index(self) -> usize {
        self.index()
    }

    /// Negative, so that a low priority gets no free first turn ahead of a higher one.
    #[inline(always)]
    fn opening_credit(self) -> i64 {
        -SLICE.cast_signed()
    }

    /// The highest priority that has tasks gets a slice, and lower ones a fraction of that. A
    /// higher one, which has no tasks, gets full credit, so that its next task runs at once.
    fn quantum(self, waiting: Set<Self>) -> Nanos {
        let outranks_another = || waiting.iter().any(|it| it.priority() < self.priority());
        match rank(self, waiting) {
            Ordering::Greater => BURST,
            Ordering::Equal => SLICE,
            Ordering::Less if self.priority() == Priority::Normal && outranks_another() => {
                SLICE * 3 / 2 / OUTRANKED
            }
            Ordering::Less => SLICE / OUTRANKED,
        }
    }

    /// A class below the highest waiting priority saves up almost no credit while it has no tasks.
    /// While it has some, it keeps the credit that it earns in waiting out a long poll.
    fn burst(self, waiting: Set<Self>) -> Nanos {
        match (rank(self, waiting), waiting.has(self)) {
            (Ordering::Less, false) => LOOK,
            _ => BURST,
        }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use Lane::*;

    use super::super::Shares;
    use super::*;

    /// The percentage of ten seconds that each flow gets, if it always has a poll of that length.
    fn percentages<F: Flow + PartialEq, const N: usize>(polls: [(F, Nanos); N]) -> [Nanos; N] {
        let (mut shares, mut spent) = (Shares::new(), [0; N]);
        let waiting = Set::of(&polls.map(|(lane, _)| lane));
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
        assert_eq!(percentages([Woken, Events, Ongoing, Ready].map(poll)), [26, 26, 26, 22]);
        assert_eq!(percentages([Events, Injected, Ready, Yielded].map(poll)), [33, 22, 22, 22]);
        // A reader that spends its budget gets a slice a round at most.
        assert_eq!(percentages([Events, Reading, Ready].map(poll)), [47, 27, 27]);
    }

    #[test]
    fn a_lower_priority_gets_a_sixteenth_however_long_its_polls_and_the_others_are() {
        let [high, _, normal, pinned, low, _] = Class::ALL;
        let lengths = [20_000, 300_000, 5_000_000];
        for (above, below) in (0..9).map(|n| (lengths[n % 3], lengths[n / 3])) {
            for (higher, lower) in [(high, normal), (high, low), (normal, low)] {
                assert!(matches!(percentages([(higher, above), (lower, below)]), [93 | 94, 6 | 7]));
            }
            let shares = percentages([(high, above), (normal, below), (low, above)]);
            assert!(matches!(shares, [85 | 86, 8 | 9, 6]), "{shares:?}");
            assert_eq!(percentages([(normal, above), (pinned, below)]), [50, 50]);
        }
    }

    #[test]
    fn a_lower_priority_gains_nothing_by_waiting_between_long_polls() {
        let [_, _, normal, _, low, _] = Class::ALL;
        let (mut shares, mut now, mut wakes_at, mut polls) = (Shares::new(), 0, 0, 0);
        while now < 3_200 * BURST {
            let class = shares.pick(Set::of(&[normal]).with(low, now >= wakes_at)).unwrap();
            let time = if class == low { 20 * BURST } else { SLICE };
            shares.charge(class, time);
            now += time;
            if class == low {
                (wakes_at, polls) = (now + 3 * BURST, polls + 1);
            }
        }
        assert_eq!(polls, 11);
    }

    #[test]
    fn a_higher_priority_that_arrives_has_a_burst_however_long_a_lower_one_has_run_alone() {
        let [_, _, normal, _, low, _] = Class::ALL;
        let mut shares = Shares::new();
        for _ in 0..100 {
            for (waiting, runs) in [(&[low][..], low), (&[normal, low], normal)] {
                for _ in 0..BURST / LOOK {
                    assert_eq!(shares.pick(Set::of(waiting)), Some(runs));
                    shares.charge(runs, LOOK);
                }
            }
        }
    }

    #[test]
    fn an_event_goes_first_after_any_amount_of_bulk_work_and_after_one_event_that_blocked() {
        let (mut shares, both) = (Shares::new(), Set::of(&[Events, Ready]));
        for _ in 0..100 {
            for _ in 0..20 {
                assert_eq!(shares.pick(Set::of(&[Ready])), Some(Ready));
                shares.charge(Ready, 50_000);
            }
            assert_eq!(shares.pick(both), Some(Events));
            shares.charge(Events, 1_000_000_000);
            assert_eq!(shares.pick(both), Some(Events));
        }
        assert_eq!(shares.pick(Set::EMPTY), None);
    }
}
