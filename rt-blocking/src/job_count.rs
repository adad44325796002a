//! The count of jobs that are queued or running, with the flag that refuses new ones.
//!
//! It is two counters that only grow, so that submitters write one cache line and the pool's
//! threads another.

use crossbeam_utils::CachePadded;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

const CLOSED: usize = 1;
const ONE: usize = 2;

pub(crate) struct JobCount {
    /// `ONE` for each job ever admitted, plus `CLOSED`.
    admitted: CachePadded<AtomicUsize>,
    /// `ONE` for each job that has run, failed or been cancelled.
    ended: CachePadded<AtomicUsize>,
}

impl JobCount {
    pub(crate) fn new() -> Self {
        Self { admitted: AtomicUsize::new(0).into(), ended: AtomicUsize::new(0).into() }
    }

    /// Counts a new job, unless this is closed. The caller then owes a call to [`Self::end`].
    #[inline]
    pub(crate) fn admit(&self) -> bool {
        let count = |word: usize| (word & CLOSED == 0).then(|| word.wrapping_add(ONE));
        self.admitted.fetch_update(Relaxed, Relaxed, count).is_ok()
    }

    /// Counts a new job even if this is closed.
    pub(crate) fn admit_anyway(&self) {
        self.admitted.fetch_add(ONE, Relaxed);
    }

    /// Admits no more. The caller sees every earlier admission.
    pub(crate) fn close(&self) {
        self.admitted.fetch_or(CLOSED, Relaxed);
    }

    pub(crate) fn end(&self) {
        self.ended.fetch_add(ONE, Release);
    }

    /// A number that changes whenever a job ends.
    pub(crate) fn progress(&self) -> usize {
        self.ended.load(Relaxed)
    }

    /// Whether every admitted job has ended. If so, the caller sees all that they did.
    ///
    /// Having read an end, this reads that job's admission and those of the jobs it submitted.
    pub(crate) fn all_ended(&self) -> bool {
        let ended = self.ended.load(Acquire);
        ended == self.admitted.load(Relaxed) & !CLOSED
    }
}
