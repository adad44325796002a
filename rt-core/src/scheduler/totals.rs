//! Adding up the workers' counters.

#![forbid(unsafe_code)]

use super::Scheduler;
use super::rundown::ENTRY_BITS;
use crate::probes::counters::{Count, Counters};

impl Scheduler {
    pub(crate) fn total(&self, count: impl Fn(&Counters) -> &Count) -> u64 {
        self.workers.iter().fold(0, |sum, state| sum.wrapping_add(count(&state.counters).get()))
    }

    pub(crate) fn spawned(&self) -> u64 {
        self.total(|counters| &counters.spawns) + self.injectors.entries()
    }

    pub(crate) fn alive_tasks(&self) -> usize {
        // Ends are read first, so that each comes with its spawn.
        let ended = self.outside.finishes();
        let ended = ended.wrapping_add(self.total(|counters| &counters.finishes));
        // The count of spawns from outside wraps sooner than the others.
        let spare = u64::BITS - ENTRY_BITS;
        ((self.spawned().wrapping_sub(ended) << spare).cast_signed() >> spare).max(0) as usize
    }
}
