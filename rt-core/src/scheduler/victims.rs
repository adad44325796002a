//! The workers whose tasks may be stolen. A thief visits only these, and so disturbs no worker that is
//! better off alone, and does not go through all of them.
//!
//! A worker opens itself before it [notifies](super::idle::Idle::notify), and that fence publishes it.

#![forbid(unsafe_code)]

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
    /// A bit for each worker that may be open. Only the worker itself clears it.
    bits: Padded<AtomicU64>,
}

impl Victims {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            openings: (0..workers).map(|_| AtomicU8::new(CLOSED).into()).collect(),
            bits: (0..workers.div_ceil(BITS)).map(|_| AtomicU64::new(0).into()).collect(),
        }
    }

    #[inline]
    pub(crate) fn open(&self, worker: usize, opening: Opening) {
        if self.opening(worker) != Some(opening) {
            self.openings[worker].store(opening as u8, Relaxed);
        }
        let (word, bit) = (&self.bits[worker / BITS], 1 << (worker % BITS));
        if word.load(Relaxed) & bit == 0 {
            word.fetch_or(bit, Relaxed);
        }
    }

    /// For the worker itself, which is not stuck.
    #[inline]
    pub(crate) fn close(&self, worker: usize) {
        let (word, bit) = (&self.bits[worker / BITS], 1 << (worker % BITS));
        if word.load(Relaxed) & bit != 0 {
            self.openings[worker].store(CLOSED, Relaxed);
            word.fetch_and(!bit, Relaxed);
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

    /// The workers that may be open, but for `thief`, going round from `first`.
    #[inline]
    pub(crate) fn iter(&self, thief: usize, first: usize) -> impl Iterator<Item = usize> {
        let (words, turn) = (self.bits.len(), (first % BITS) as u32);
        (first / BITS..words)
            .chain(0..first / BITS)
            .flat_map(move |word| {
                let mut bits = self.bits[word].load(Relaxed).rotate_right(turn);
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
    use super::*;

    #[test]
    fn a_thief_visits_only_open_workers_and_uses_up_an_offer() {
        let victims = Victims::new(512);
        [3, 9, 70, 100, 511].into_iter().for_each(|at| victims.open(at, Opening::Surplus));
        victims.close(100);
        assert_eq!(Vec::from_iter(victims.iter(70, 5)), [9, 3, 511]);
        assert_eq!(Vec::from_iter(victims.iter(0, 448)), [511, 3, 9, 70]);

        victims.open(3, Opening::Offer);
        let (offer, surplus) = (Some(Opening::Offer), Some(Opening::Surplus));
        assert_eq!(
            [3, 3, 9, 9, 100].map(|at| victims.enter(at)),
            [offer, None, surplus, surplus, None]
        );
    }
}
