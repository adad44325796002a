//! Predicting a poll by where its task was spawned.
//!
//! What is predicted is the poll's *work*: its time, less a [`MOVE`] for each spawn, poll or
//! channel operation in it. That is the time that running it on another core would save. A poll
//! with no work is *tiny*.

use std::cell::Cell;

use super::tuning::{BURST, MOVE, Nanos};

/// The work of each spawn site's recent polls. Sites that share a slot share a prediction.
pub(crate) struct Sites([Cell<u32>; 1 << u8::BITS]);

impl Sites {
    /// With siblings, a wrong guess could leave them idle, so a new site is assumed to be slow
    /// until it has been timed a few times. With none, it starts at the least value that gets its
    /// poll timed.
    #[inline]
    pub(crate) fn new(has_siblings: bool) -> Self {
        let guess = if has_siblings { BURST as u32 } else { 1 };
        Self(std::array::from_fn(|_| Cell::new(guess)))
    }

    #[inline(always)]
    pub(crate) fn slot(origin: usize) -> u8 {
        ((origin as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - u8::BITS)) as u8
    }

    #[inline(always)]
    pub(crate) fn predict(&self, slot: u8) -> Nanos {
        self.0[usize::from(slot)].get().into()
    }

    /// The work in polls that took `time` for so many `operations`.
    #[inline]
    pub(crate) fn work(time: Nanos, operations: u32) -> Nanos {
        time.saturating_sub(MOVE * Nanos::from(operations))
    }

    /// Notes one poll's work. A prediction rises at once and falls by halves, since a task's quick
    /// polls often come between its slow ones.
    #[inline]
    pub(crate) fn record(&self, slot: u8, work: Nanos) {
        self.0[usize::from(slot)].update(|old| work.try_into().unwrap_or(u32::MAX).max(old / 2));
    }

    /// Notes that the site may no longer be tiny, so that its next poll is timed.
    pub(crate) fn suspect(&self, slot: u8) {
        self.0[usize::from(slot)].update(|old| old.max(1));
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_prediction_rises_at_once_falls_by_halves_and_leaves_other_sites_alone() {
        let sites = Sites::new(true);
        let after = |work| (sites.record(1, work), sites.predict(1)).1;
        assert_eq!([4 * BURST, 0, 0].map(after), [4 * BURST, 2 * BURST, BURST]);
        assert_eq!((0..).position(|_| after(Sites::work(50 * MOVE, 50)) == 0), Some(19));
        sites.suspect(1);
        assert_eq!([1, 2].map(|slot| sites.predict(slot)), [1, BURST]);
    }
}
