//! A task's state word, and every transition of it.
//!
//! The flags and the reference count share the word, so that a transition and its change of count
//! are one read-modify-write. The count is of wakers and handles only. An unfinished task needs no
//! reference to stay alive: a cell is freed when it is `COMPLETE` and the count is zero.
//!
//! The count is signed and sits in the top bits. A running task's own clones of its waker are added
//! when the poll ends (see [`crate::poll::poll_state`]), so another thread that drops one sooner takes the
//! count below its true value, even below zero. That is harmless, as the task is not `COMPLETE`.

#![forbid(unsafe_code)]

use crate::loom::atomic::AtomicU64;
use crate::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A [`Task`](crate::Task) exists: the task is queued or being polled.
const ACTIVE: u64 = 1;
/// Woken while `ACTIVE`, so it must be polled again.
const NOTIFIED: u64 = 1 << 1;
/// The future is gone and the outcome is stored. Never cleared.
const COMPLETE: u64 = 1 << 2;
/// Aborted: the next run drops the future in place of polling it.
const CANCELLED: u64 = 1 << 3;
/// The `JoinHandle` exists.
const HANDLE: u64 = 1 << 4;
/// The cell holds the waker of whoever awaits the `JoinHandle`.
const JOINER: u64 = 1 << 5;
/// Claimed by a dump: the next run is [an inspection](crate::inspect).
const INSPECTED: u64 = 1 << 6;
const REF_SHIFT: u32 = 9;
const REF: u64 = 1 << REF_SHIFT;
/// Only leaking wakers for months gets here, and the process then aborts. The word and the poll state
/// each keep to it, so their sum is far short of wrapping.
pub(crate) const MAX_REFS: i64 = 1 << 52;

/// Passes on a count of references, unless it is near overflow.
#[inline]
pub(crate) fn bounded(refs: i64) -> i64 {
    if refs > MAX_REFS {
        std::process::abort();
    }
    refs
}

fn refs(word: u64) -> i64 {
    word.cast_signed() >> REF_SHIFT
}

#[inline]
fn add_refs(word: u64, change: i64) -> u64 {
    let word = word.wrapping_add_signed(change << REF_SHIFT);
    bounded(refs(word));
    word
}

/// Whether the caller gave up the last claim on the cell, and must free it.
#[must_use]
#[derive(PartialEq)]
pub(crate) enum Fate {
    Keep,
    Free,
}

impl Fate {
    #[inline]
    fn after(word: u64) -> Self {
        if word & COMPLETE != 0 && refs(word) == 0 { Self::Free } else { Self::Keep }
    }
}

pub(crate) enum Begin {
    Poll,
    Cancel,
    /// A dump claimed the task, which may have been woken since.
    Inspect {
        is_woken: bool,
    },
}

pub(crate) enum Suspend {
    /// The caller no longer holds the task, and must not touch the cell.
    Idle,
    /// It was woken meanwhile. The caller still holds it.
    Again,
}

#[must_use]
pub(crate) enum Wake {
    /// The caller now holds the task, and must schedule it.
    Claimed,
    Done(Fate),
}

pub(crate) enum Complete {
    /// The handle will take the outcome. The caller must not touch the cell.
    Published,
    /// The caller must take the joiner's waker, then release the reference it was given for that.
    TakeJoiner,
    /// Nothing changed, because there is no handle. The caller drops the outcome, then retires.
    Unclaimed,
}

pub(crate) enum Progress {
    Complete,
    Running,
    RunningWithJoiner,
}

/// The task completed before a transition of its handle could take effect.
pub(crate) struct Completed;

pub(crate) struct State(AtomicU64);

impl State {
    /// A task held by its spawner, with a `JoinHandle`.
    #[inline]
    pub(crate) fn new() -> Self {
        Self(AtomicU64::new(ACTIVE | HANDLE | REF))
    }

    /// Before a poll. The wake that made the task `ACTIVE` reached us through a queue, which
    /// published its writes. Any later wake set `NOTIFIED`; if this load misses it, `suspend` won't.
    #[inline]
    pub(crate) fn begin(&self) -> Begin {
        // Acquire: an abort publishes its caller's writes to the destructor, and needs no write back.
        let mut word = self.0.load(Acquire);
        if word & (NOTIFIED | CANCELLED) == NOTIFIED {
            word = self.0.fetch_and(!NOTIFIED, Acquire);
        }
        match word & (CANCELLED | INSPECTED) {
            0 => Begin::Poll,
            INSPECTED => {
                self.0.fetch_and(!INSPECTED, Relaxed);
                Begin::Inspect { is_woken: word & NOTIFIED != 0 }
            }
            _ => Begin::Cancel,
        }
    }

    /// Returns whether the task was idle. If so the caller now holds it.
    pub(crate) fn claim_to_inspect(&self) -> bool {
        let claim = |word: u64| (word & ACTIVE == 0).then_some(word | ACTIVE | INSPECTED);
        self.0.fetch_update(Acquire, Relaxed, claim).is_ok()
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.0.load(Relaxed) & CANCELLED != 0
    }

    /// After a poll that returned `Pending` and changed the count by `change`.
    #[inline]
    pub(crate) fn suspend(&self, change: i64) -> Suspend {
        // A wake that this consumes is acquired by the load in the next `begin`.
        let (Ok(old) | Err(old)) = self.0.fetch_update(Release, Relaxed, |word| {
            let cleared = if word & NOTIFIED != 0 { NOTIFIED } else { ACTIVE };
            Some(add_refs(word & !cleared, change))
        });
        if old & NOTIFIED != 0 { Suspend::Again } else { Suspend::Idle }
    }

    /// Adds references. The caller holds one already, or holds the task.
    #[inline]
    pub(crate) fn retain(&self, change: i64) {
        add_refs(self.0.fetch_add((change << REF_SHIFT).cast_unsigned(), Relaxed), change);
    }

    #[inline]
    pub(crate) fn release(&self) -> Fate {
        Fate::after(self.0.fetch_sub(REF, AcqRel).wrapping_sub(REF))
    }

    /// Like `release`, but with no write if the caller's reference is the only claim left.
    #[inline]
    pub(crate) fn release_likely_last(&self) -> Fate {
        match Fate::after(self.0.load(Acquire).wrapping_sub(REF)) {
            Fate::Free => Fate::Free,
            Fate::Keep => self.release(),
        }
    }

    #[inline]
    pub(crate) fn wake_by_ref(&self) -> Wake {
        self.notify(0, 0)
    }

    #[inline]
    pub(crate) fn wake_and_release(&self) -> Wake {
        self.notify(0, REF)
    }

    #[inline]
    pub(crate) fn abort(&self) -> Wake {
        self.notify(CANCELLED, 0)
    }

    /// Always writes, even when `NOTIFIED` is set already: the write is what publishes the waker's
    /// earlier writes to the next poll.
    #[inline]
    fn notify(&self, flags: u64, released: u64) -> Wake {
        let (Ok(old) | Err(old)) = self.0.fetch_update(AcqRel, Relaxed, |word| {
            let woken = if word & ACTIVE == 0 { ACTIVE } else { NOTIFIED };
            Some((word | woken | flags).wrapping_sub(released))
        });
        // A complete task stays `ACTIVE`, so nobody claims it.
        if old & ACTIVE == 0 {
            Wake::Claimed
        } else {
            Wake::Done(Fate::after(old.wrapping_sub(released)))
        }
    }

    /// Once this is false it stays so.
    #[inline]
    pub(crate) fn has_handle(&self) -> bool {
        self.0.load(Relaxed) & HANDLE != 0
    }

    /// After the outcome is stored, by a run that changed the count by `change`.
    #[inline]
    pub(crate) fn complete(&self, change: i64) -> Complete {
        let result = self.0.fetch_update(AcqRel, Relaxed, |word| {
            let guard = i64::from(word & JOINER != 0);
            (word & HANDLE != 0).then(|| add_refs(word | COMPLETE, change + guard))
        });
        match result {
            Ok(old) if old & JOINER != 0 => Complete::TakeJoiner,
            Ok(_) => Complete::Published,
            Err(_) => Complete::Unclaimed,
        }
    }

    /// Completes a task that has no handle. With no waker either, that takes no write.
    #[inline]
    pub(crate) fn retire(&self, change: i64) -> Fate {
        if refs(self.0.load(Acquire)) + change == 0 {
            return Fate::Free;
        }
        let step = COMPLETE.wrapping_add_signed(change << REF_SHIFT);
        Fate::after(add_refs(self.0.fetch_add(step, AcqRel) | COMPLETE, change))
    }

    #[inline]
    pub(crate) fn progress(&self) -> Progress {
        match self.0.load(Acquire) {
            word if word & COMPLETE != 0 => Progress::Complete,
            word if word & JOINER != 0 => Progress::RunningWithJoiner,
            _ => Progress::Running,
        }
    }

    /// Hands the joiner's waker to the task. On `Err` the handle still owns it.
    #[inline]
    pub(crate) fn offer_joiner(&self) -> Result<(), Completed> {
        if self.0.fetch_add(JOINER, AcqRel) & COMPLETE == 0 { Ok(()) } else { Err(Completed) }
    }

    /// Takes the joiner's waker back. On `Err` the task has taken it.
    pub(crate) fn withdraw_joiner(&self) -> Result<(), Completed> {
        if self.0.fetch_sub(JOINER, Acquire) & COMPLETE == 0 { Ok(()) } else { Err(Completed) }
    }

    /// Gives up the handle and its reference. On `Err` it keeps both, and owns the outcome.
    #[inline]
    pub(crate) fn detach(&self) -> Result<(), Completed> {
        let detached = |word: u64| (word & COMPLETE == 0).then(|| word.wrapping_sub(HANDLE | REF));
        self.0.fetch_update(Release, Acquire, detached).map(drop).map_err(|_| Completed)
    }

    /// Whether the task waits to be woken. It may be queued for an inspection meanwhile.
    pub(crate) fn is_waiting(&self) -> bool {
        let word = self.0.load(Relaxed);
        word & ACTIVE == 0 || word & (INSPECTED | NOTIFIED | CANCELLED) == INSPECTED
    }
}

/// Has loom check that every access to a cell happens before it is freed.
#[cfg(rt_loom)]
impl Drop for State {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}
