//! Counts the threads that are inside something, so that shutdown can shut it and see them out.

#![forbid(unsafe_code)]

use rt_task::loom::atomic::AtomicU64;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

const CLOSED: u64 = 1;
const INSIDE: u64 = 2;
/// The bits from here up count the entries, which so takes no write of its own. They may wrap.
const ENTERED: u64 = 1 << 20;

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

    /// How often `enter` has succeeded, modulo 2⁴⁴.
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
