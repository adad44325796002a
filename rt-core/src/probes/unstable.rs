//! The counters that only Tokio's unstable API reads. Without it, noting anything here compiles to
//! nothing.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};

use crossbeam_utils::atomic::AtomicCell;
use rt_task::Task;
use rt_task::clock::Nanos;

use super::UNSTABLE;
use super::counters::Count;

/// How many polls the mean so far weighs against new ones. It trades steadiness against lag.
const MEAN_WEIGHT: u64 = 9;

/// A [`Count`] that stays at zero without the unstable API.
#[derive(Default)]
pub(crate) struct UnstableCount(Count);

impl UnstableCount {
    #[inline(always)]
    pub(crate) fn add(&self, amount: u64) {
        if UNSTABLE {
            self.0.add(amount);
        }
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.get()
    }
}

/// One worker's counters. They leave out the task that stands in for the future of `block_on`.
#[derive(Default)]
pub(crate) struct UnstableCounters {
    pub(crate) task_polls: UnstableCount,
    /// The tasks that it woke, and those that it queued again after their polls.
    pub(crate) wakes: UnstableCount,
    /// The tasks that it took from siblings, rescues included.
    pub(crate) stolen: UnstableCount,
    pub(crate) steal_operations: UnstableCount,
    pub(crate) noops: UnstableCount,
    pub(crate) overflows: UnstableCount,
    pub(crate) mean_poll_time: Count,
    pub(crate) thread: AtomicCell<Option<ThreadId>>,
    /// One more than the count of polls at the last park, or zero before the first.
    last_park: Count,
    is_overflowing: AtomicCell<bool>,
}

impl UnstableCounters {
    #[inline(always)]
    pub(crate) fn note_poll(&self, task: &Task) {
        self.task_polls.add(counts(task));
    }

    #[inline(always)]
    pub(crate) fn note_wake(&self, task: &Task) {
        self.wakes.add(counts(task));
    }

    #[inline(always)]
    pub(crate) fn note_steal(&self, tasks: u64) {
        self.stolen.add(tasks);
        self.steal_operations.add((tasks > 0).into());
    }

    /// The worker, which has made `polls` in all, is about to sleep.
    #[inline(always)]
    pub(crate) fn note_park(&self, polls: u64) {
        if UNSTABLE {
            self.noops.add((self.last_park.get() == polls + 1).into());
            self.last_park.set(polls + 1);
        }
    }

    /// At a look at events.
    #[inline(always)]
    pub(crate) fn note_backlog(&self, is_too_long: impl FnOnce() -> bool) {
        if UNSTABLE && is_too_long() != self.is_overflowing.load() {
            self.overflows.add((!self.is_overflowing.fetch_xor(true)).into());
        }
    }

    /// The last `polls` took `each` on average.
    #[inline(always)]
    pub(crate) fn note_poll_time(&self, each: Nanos, polls: u64) {
        if UNSTABLE {
            let mean = self.mean_poll_time.get();
            let weight = if mean == 0 { 0 } else { MEAN_WEIGHT };
            self.mean_poll_time.set((mean * weight + each * polls) / (weight + polls));
        }
    }

    /// This thread has taken the worker.
    #[inline(always)]
    pub(crate) fn note_thread(&self) {
        thread_local! {
            /// `thread::current` takes a count, which each `block_on` would pay for.
            static ID: Cell<Option<ThreadId>> = const { Cell::new(None) };
        }
        if UNSTABLE {
            ID.set(ID.get().or_else(|| Some(thread::current().id())));
            self.thread.store(ID.get());
        }
    }
}

#[inline(always)]
fn counts(task: &Task) -> u64 {
    (UNSTABLE && !task.is_stand_in()).into()
}

/// The wakes by threads that hold no worker.
#[derive(Default)]
pub(crate) struct RemoteWakes(AtomicU64);

impl RemoteWakes {
    #[inline(always)]
    pub(crate) fn note(&self, task: &Task) {
        if counts(task) != 0 {
            self.0.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// One poller's counters.
#[derive(Default)]
pub(crate) struct PollerCounters {
    pub(crate) registered: UnstableCount,
    pub(crate) deregistered: UnstableCount,
    pub(crate) ready: UnstableCount,
}
