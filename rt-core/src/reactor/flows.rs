//! Keeping the descriptors of one conversation with one worker, so that its bytes stay in one cache.

#![forbid(unsafe_code)]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many moves are remembered at once. One that is forgotten is only not followed.
const ROOM: usize = 256;

/// Each flow's own order of preference among the workers.
pub(super) fn rank(flow: u16, worker: usize) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((flow, worker))
}

/// The workers that flows have lately moved to. These are hints, and are written only at a move.
pub(crate) struct Flows([AtomicU64; ROOM]);

impl Flows {
    pub(crate) fn new() -> Self {
        Self([const { AtomicU64::new(0) }; ROOM])
    }

    fn entry(&self, flow: u16) -> &AtomicU64 {
        &self.0[usize::from(flow) % ROOM]
    }

    /// Invites the other descriptors of `flow` to `worker`.
    pub(super) fn lead(&self, flow: u16, worker: usize) {
        self.entry(flow).store((worker as u64 + 1) << 16 | u64::from(flow), Relaxed);
    }

    #[inline]
    pub(super) fn leader(&self, flow: u16) -> Option<usize> {
        let entry = self.entry(flow).load(Relaxed);
        ((entry >> 16) as usize).checked_sub(1).filter(|_| entry as u16 == flow)
    }

    pub(super) fn forget(&self, flow: u16) {
        if self.leader(flow).is_some() {
            self.entry(flow).store(0, Relaxed);
        }
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_flow_is_never_led_by_another_that_shares_its_entry() {
        let (flows, other) = (Flows::new(), ROOM as u16);
        assert_eq!(flows.leader(0), None);
        flows.lead(0, 0);
        flows.forget(other);
        assert_eq!((flows.leader(0), flows.leader(other)), (Some(0), None));
        flows.lead(other, 63);
        assert_eq!((flows.leader(0), flows.leader(other)), (None, Some(63)));
        flows.forget(other);
        assert_eq!(flows.leader(other), None);
    }
}
