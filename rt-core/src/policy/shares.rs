//! Dividing a thread's time by deficit round robin: among its classes, and among each class's lanes.
//!
//! Each of those *flows* has credit, which its polls use up. The next task comes from the first flow that
//! has tasks and credit. When there is none, a new round gives every flow more. So a flow that needs
//! little always has credit, and goes first if it comes first, while none can starve another.

use std::marker::PhantomData;

use super::tuning::{Nanos, SLICE};

const MOST_FLOWS: usize = 10;

/// Something that gets a share of the thread's time: a class or a lane.
pub(crate) trait Flow: Copy + 'static {
    /// In order of precedence.
    const ALL: &'static [Self];

    /// Whether the [cap on one charge](Shares::limit) drops back to a slice once the flow has been
    /// idle. If not, it drops only over many short polls, so that a flow cannot get long polls
    /// cheaply by pausing between them.
    const FORGIVES_AFTER_IDLING: bool;

    /// Its place in `ALL`.
    fn index(self) -> usize;

    fn opening_credit(self) -> i64;

    /// What a round adds to its credit.
    fn quantum(self, waiting: Set<Self>) -> Nanos;

    /// The most credit that it can save up.
    fn burst(self, waiting: Set<Self>) -> Nanos;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Set<F>(u16, PhantomData<F>);

impl<F: Flow> Set<F> {
    pub(crate) const EMPTY: Self = Self(0, PhantomData);

    #[inline(always)]
    pub(crate) fn of(flows: &[F]) -> Self {
        Self(flows.iter().fold(0, |bits, flow| bits | 1 << flow.index()), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn with(self, flow: F, is_in: bool) -> Self {
        Self(self.0 & !(1 << flow.index()) | u16::from(is_in) << flow.index(), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn has(self, flow: F) -> bool {
        self.0 & 1 << flow.index() != 0
    }

    #[inline(always)]
    pub(crate) fn first(self) -> Option<F> {
        F::ALL.get(self.0.trailing_zeros() as usize).copied()
    }

    /// How many of `flows` it has.
    #[inline(always)]
    pub(crate) fn count_of(self, flows: &[F]) -> Nanos {
        (self.0 & Self::of(flows).0).count_ones().into()
    }

    #[inline(always)]
    pub(crate) fn iter(mut self) -> impl Iterator<Item = F> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shares<F> {
    credit: [i64; MOST_FLOWS],
    /// The flows whose credit is above zero.
    funded: Set<F>,
    /// The cap on what one charge takes from a flow's credit. It starts at a slice, and rises while
    /// the flow's polls stay long. So one blocking call, or a pause of the whole thread, does not
    /// cost the flow's later tasks their turn.
    limit: [Nanos; MOST_FLOWS],
}

impl<F: Flow> Shares<F> {
    #[inline]
    pub(crate) fn new() -> Self {
        let credit = std::array::from_fn(|at| F::ALL.get(at).map_or(0, |it| it.opening_credit()));
        let funded =
            F::ALL.iter().fold(Set::EMPTY, |set, &it| set.with(it, it.opening_credit() > 0));
        Self { credit, funded, limit: [SLICE; MOST_FLOWS] }
    }

    /// Notes that `flow` ran for `time`, and returns whether it has credit left.
    #[inline]
    pub(crate) fn charge(&mut self, flow: F, time: Nanos) -> bool {
        let (credit, limit) = (&mut self.credit[flow.index()], &mut self.limit[flow.index()]);
        let charge = time.min(*limit);
        *limit = match F::FORGIVES_AFTER_IDLING {
            true => (2 * charge).max(*limit),
            false => (2 * time).max(limit.saturating_sub(time / 8)).max(SLICE),
        };
        *credit -= charge.cast_signed();
        self.funded = self.funded.with(flow, *credit > 0);
        *credit > 0
    }

    #[inline]
    pub(crate) fn has_credit(&self, flow: F) -> bool {
        self.funded.has(flow)
    }

    /// Which of the flows that are `waiting` runs next.
    #[inline]
    pub(crate) fn pick(&mut self, waiting: Set<F>) -> Option<F> {
        if waiting.0 != 0 && waiting.0 & self.funded.0 == 0 {
            self.start_round(waiting);
        }
        Set(waiting.0 & self.funded.0, PhantomData).first()
    }

    /// Adds as many rounds as it takes for one of the flows that are `waiting` to have credit.
    #[cold]
    fn start_round(&mut self, waiting: Set<F>) {
        let owed = |flow: F| self.credit[flow.index()].unsigned_abs() / flow.quantum(waiting) + 1;
        let rounds = waiting.iter().map(owed).min().unwrap_or(0);
        for &flow in F::ALL {
            let (credit, burst) =
                (&mut self.credit[flow.index()], flow.burst(waiting).cast_signed());
            *credit = burst.min(*credit + (rounds * flow.quantum(waiting)).cast_signed());
            self.funded = self.funded.with(flow, *credit > 0);
            if F::FORGIVES_AFTER_IDLING && *credit == burst && !waiting.has(flow) {
                self.limit[flow.index()] = SLICE;
            }
        }
    }
}
