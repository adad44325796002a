//! Rundown protection: counts the threads that are using something, so that shutdown can refuse new
//! ones and wait for the rest to leave.

#![forbid(unsafe_code)]

use rt_task::loom::atomic::AtomicU64;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

const CLOSED: u64 = 1;
const INSIDE: u64 = 2;
/// The top bits count every entry so far, for the metrics, which saves them a write of their own.
/// They may wrap.
pub(crate) const ENTRY_BITS: u32 = 44;
const ENTERED: u64 = 1 << (u64::BITS - ENTRY_BITS);

pub(crate) struct Rundown(AtomicU64);

/// Leaves when dropped. All that its holder did happens before the rundown is seen vacant.
pub(crate) struct RundownGuard<'a>(&'a AtomicU64);

impl Rundown {
    pub(crate) fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Enters, unless it is closed. A refusal writes nothing, so it cannot delay shutdown.
    #[inline]
    pub(crate) fn enter(&self) -> Option<RundownGuard<'_>> {
        let admit = |word: u64| (word & CLOSED == 0).then(|| word.wrapping_add(ENTERED + INSIDE));
        self.0.fetch_update(Relaxed, Relaxed, admit).ok().map(|_| RundownGuard(&self.0))
    }

    /// Enters even if it is closed, for a caller that shutdown is waiting for in another way.
    #[inline]
    pub(crate) fn force(&self) -> RundownGuard<'_> {
        self.0.fetch_add(INSIDE, Relaxed);
        RundownGuard(&self.0)
    }

    pub(crate) fn close(&self) {
        self.0.fetch_or(CLOSED, Relaxed);
    }

    /// Whether it is closed with nobody inside.
    pub(crate) fn is_vacant(&self) -> bool {
        self.0.load(Acquire) % ENTERED == CLOSED
    }

    /// How often `enter` has succeeded, in its low [`ENTRY_BITS`].
    pub(crate) fn entries(&self) -> u64 {
        self.0.load(Relaxed) / ENTERED
    }
}

impl Drop for RundownGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(INSIDE, Release);
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_is_vacant_once_it_is_closed_and_everyone_has_left() {
        let rundown = Rundown::new();
        assert!(!rundown.is_vacant());
        let early = [(); 3].map(|()| rundown.enter().unwrap());
        rundown.close();
        rundown.close();
        assert!(rundown.enter().is_none() && !rundown.is_vacant());
        drop(early);
        assert!(rundown.is_vacant());
        let forced = rundown.force();
        assert!(!rundown.is_vacant());
        drop(forced);
        assert!(rundown.is_vacant() && rundown.entries() == 3);
    }

    #[test]
    fn the_count_of_entries_wraps_without_disturbing_the_rest() {
        let rundown = Rundown(AtomicU64::new(ENTERED.wrapping_neg()));
        assert_eq!(rundown.entries(), (1 << ENTRY_BITS) - 1);
        let guard = rundown.enter();
        rundown.close();
        assert!(rundown.entries() == 0 && !rundown.is_vacant());
        drop(guard);
        assert!(rundown.is_vacant());
    }
}
