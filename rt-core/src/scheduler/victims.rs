//! The workers whose tasks may be stolen, which are called *open*. A thief visits only these. So it
//! disturbs no worker whose tasks are cheaper where they are, and need not go through all workers.
//!
//! A worker opens itself before it [notifies](super::idle::Idle::notify), and that fence publishes it.

#![forbid(unsafe_code)]

use rt_task::Priority;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::atomic::{AtomicU8, AtomicU64};

use crate::padded::Padded;

/// Why a worker's tasks may be stolen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Opening {
    /// They are tiny, but never run out. One thief may take some.
    Offer = 1,
    /// They are worth moving.
    Surplus,
    /// The worker is stuck.
    Rescue,
}

const CLOSED: u8 = 0;
const BITS: usize = u64::BITS as usize;

pub(crate) struct Victims {
    openings: Padded<AtomicU8>,
    /// For each priority, a bit for each worker that may be open with tasks of that and none higher. Only
    /// the worker itself clears it.
    bits: Padded<[AtomicU64; Priority::ALL.len()]>,
}

impl Victims {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            openings: (0..workers).map(|_| AtomicU8::new(CLOSED).into()).collect(),
            bits: (0..workers.div_ceil(BITS)).map(|_| Default::default()).collect(),
        }
    }

    #[inline]
    fn bit(&self, worker: usize, priority: Priority) -> (&AtomicU64, u64) {
        (&self.bits[worker / BITS][priority as usize], 1 << (worker % BITS))
    }

    /// `top` is the highest priority among the tasks that can be stolen.
    #[inline]
    pub(crate) fn open(&self, worker: usize, opening: Opening, top: Priority) {
        if self.opening(worker) != Some(opening) {
            self.openings[worker].store(opening as u8, Relaxed);
        }
        let (word, bit) = self.bit(worker, top);
        if word.load(Relaxed) & bit == 0 {
            word.fetch_or(bit, Relaxed);
        }
    }

    /// For the worker itself, which is not stuck.
    #[inline]
    pub(crate) fn close(&self, worker: usize) {
        for priority in Priority::ALL {
            let (word, bit) = self.bit(worker, priority);
            if word.load(Relaxed) & bit != 0 {
                self.openings[worker].store(CLOSED, Relaxed);
                word.fetch_and(!bit, Relaxed);
            }
        }
    }

    /// For a worker that is open: lists it under no higher priority than `top`.
    pub(crate) fn lower(&self, worker: usize, top: Priority) {
        for priority in Priority::ALL.into_iter().filter(|&priority| priority > top) {
            let (word, bit) = self.bit(worker, priority);
            if word.load(Relaxed) & bit != 0 {
                self.bit(worker, top).0.fetch_or(bit, Relaxed);
                word.fetch_and(!bit, Relaxed);
            }
        }
    }

    #[inline]
    pub(crate) fn opening(&self, worker: usize) -> Option<Opening> {
        let opening = self.openings[worker].load(Relaxed);
        [Opening::Offer, Opening::Surplus, Opening::Rescue]
            .into_iter()
            .find(|&it| it as u8 == opening)
    }

    /// For a thief: like [`opening`](Self::opening), but an offer is then used up.
    pub(crate) fn enter(&self, worker: usize) -> Option<Opening> {
        let take = || {
            self.openings[worker].compare_exchange(Opening::Offer as u8, CLOSED, Relaxed, Relaxed)
        };
        self.opening(worker).filter(|&opening| opening != Opening::Offer || take().is_ok())
    }

    /// The workers that may be open, but for `thief`, going round from `first`. With `above`, only those
    /// that may have tasks of a higher priority.
    #[inline]
    pub(crate) fn iter(
        &self,
        above: Option<Priority>,
        thief: usize,
        first: usize,
    ) -> impl Iterator<Item = usize> {
        let (words, turn) = (self.bits.len(), (first % BITS) as u32);
        let least = above.map_or(0, |priority| priority as usize + 1);
        (first / BITS..words)
            .chain(0..first / BITS)
            .flat_map(move |word| {
                let listed = self.bits[word][least..].iter().map(|bits| bits.load(Relaxed));
                let mut bits = listed.fold(0, |all, bits| all | bits).rotate_right(turn);
                std::iter::from_fn(move || {
                    let bit =
                        (bits != 0).then(|| (bits.trailing_zeros() + turn) as usize % BITS)?;
                    bits &= bits - 1;
                    Some(word * BITS + bit)
                })
            })
            .filter(move |&worker| worker != thief)
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use Priority::*;

    use super::*;

    #[test]
    fn a_thief_can_visit_only_workers_that_outrank_it() {
        let victims = Victims::new(512);
        for (worker, top) in [(3, Low), (70, Normal), (200, High)] {
            victims.open(worker, Opening::Surplus, top);
        }
        let above = |priority| Vec::from_iter(victims.iter(priority, 0, 0));
        assert_eq!(
            [None, Some(Low), Some(Normal)].map(above),
            [&[3, 70, 200][..], &[70, 200], &[200]]
        );
        victims.lower(200, Low);
        assert_eq!([None, Some(Low), Some(High)].map(above), [&[3, 70, 200][..], &[70], &[]]);
    }

    #[test]
    fn a_thief_visits_only_open_workers_and_uses_up_an_offer() {
        let victims = Victims::new(512);
        [3, 9, 70, 100, 511].into_iter().for_each(|at| victims.open(at, Opening::Surplus, Normal));
        victims.close(100);
        assert_eq!(Vec::from_iter(victims.iter(None, 70, 5)), [9, 3, 511]);
        assert_eq!(Vec::from_iter(victims.iter(None, 0, 448)), [511, 3, 9, 70]);

        victims.open(3, Opening::Offer, Normal);
        let (offer, surplus) = (Some(Opening::Offer), Some(Opening::Surplus));
        assert_eq!(
            [3, 3, 9, 9, 100].map(|at| victims.enter(at)),
            [offer, None, surplus, surplus, None]
        );
    }
}
