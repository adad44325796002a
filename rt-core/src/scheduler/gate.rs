//! Counts the threads that are inside something, so that shutdown can shut it and see them out.

#![forbid(unsafe_code)]

use rt_task::loom::atomic::AtomicU64;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

const CLOSED: u64 = 1;
const INSIDE: u64 = 2;
/// The top bits count the entries, which so takes no write of its own. They may wrap.
pub(crate) const ENTRY_BITS: u32 = 44;
const ENTERED: u64 = 1 << (u64::BITS - ENTRY_BITS);

pub(crate) struct Gate(AtomicU64);

/// Leaves the gate when dropped. All that its holder did happens before the gate is seen vacant.
pub(crate) struct Pass<'a>(&'a AtomicU64);

impl Gate {
    pub(crate) fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Enters, unless the gate is closed. A refusal writes nothing, so it cannot delay shutdown.
    #[inline]
    pub(crate) fn enter(&self) -> Option<Pass<'_>> {
        let admit = |word: u64| (word & CLOSED == 0).then(|| word.wrapping_add(ENTERED + INSIDE));
        self.0.try_update(Relaxed, Relaxed, admit).ok().map(|_| Pass(&self.0))
    }

    /// Enters even if the gate is closed, for a caller that shutdown is waiting for in another way.
    #[inline]
    pub(crate) fn force(&self) -> Pass<'_> {
        self.0.fetch_add(INSIDE, Relaxed);
        Pass(&self.0)
    }

    pub(crate) fn close(&self) {
        self.0.fetch_or(CLOSED, Relaxed);
    }

    /// Whether the gate is closed with nobody inside.
    pub(crate) fn is_vacant(&self) -> bool {
        self.0.load(Acquire) % ENTERED == CLOSED
    }

    /// How often `enter` has succeeded, in its low [`ENTRY_BITS`].
    pub(crate) fn entries(&self) -> u64 {
        self.0.load(Relaxed) / ENTERED
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(INSIDE, Release);
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_gate_is_vacant_once_it_is_closed_and_everyone_has_left() {
        let gate = Gate::new();
        assert!(!gate.is_vacant());
        let early = [(); 3].map(|()| gate.enter().unwrap());
        gate.close();
        gate.close();
        assert!(gate.enter().is_none() && !gate.is_vacant());
        drop(early);
        assert!(gate.is_vacant());
        let forced = gate.force();
        assert!(!gate.is_vacant());
        drop(forced);
        assert!(gate.is_vacant() && gate.entries() == 3);
    }

    #[test]
    fn the_count_of_entries_wraps_without_disturbing_the_rest() {
        let gate = Gate(AtomicU64::new(ENTERED.wrapping_neg()));
        assert_eq!(gate.entries(), (1 << ENTRY_BITS) - 1);
        let pass = gate.enter();
        gate.close();
        assert!(gate.entries() == 0 && !gate.is_vacant());
        drop(pass);
        assert!(gate.is_vacant());
    }
}
