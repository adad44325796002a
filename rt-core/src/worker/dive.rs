//! Walking a tree of tasks depth first, once it is wide enough to share.
//!
//! First in, first out, a tree in which tasks spawn and join others is walked breadth first. Then all
//! of its nodes are alive at once, and half of the queue is thousands of leaves whose parents are on
//! this core. So behind a long queue, the children of a task that waits to join go first. The queue
//! stays short, and what a thief takes from its front is whole subtrees.

use std::cell::Cell;

use rt_task::{Id, Task};

use super::Worker;
use crate::scheduler::station::Sharing;

/// A shorter queue keeps its order. More gives thieves finer pieces, and keeps more tasks alive.
const LEAST_BACKLOG: u64 = 8;
/// How many polls a dive may take before the front of the queue has its turn. It trades the size of
/// the subtrees that stay in the cache against fairness.
const MAX_POLLS: u32 = 1024;
/// A dive of this many polls has outlasted the cache misses of moving its like to another core.
const DEEP: u32 = 64;

/// The positions in the queue that are taken newest first, for as long as nothing is behind them.
#[derive(Default)]
pub(super) struct Dive {
    /// The task whose children these are. Its next poll ends the dive, or one that forks and joins
    /// in a loop would have a thousand polls for each of another's.
    root: Cell<Option<Id>>,
    start: Cell<u64>,
    end: Cell<u64>,
    polls_left: Cell<u32>,
}

impl Dive {
    #[inline(always)]
    pub(super) fn is_on(&self) -> bool {
        self.polls_left.get() > 0
    }

    pub(super) fn end(&self) {
        self.polls_left.set(0);
    }

    /// Whether the tasks in the queue, its likely kin, are worth a sibling's while.
    pub(super) fn is_deep(&self) -> bool {
        self.is_on() && MAX_POLLS - self.polls_left.get() >= DEEP
    }
}

impl Worker<'_> {
    /// `task`, whose poll began when the queue ended at `start`, now waits to join another.
    #[inline]
    pub(super) fn note_join(&self, task: Id, start: u64) {
        let (dive, end) = (&self.dive, self.queue.end());
        if dive.is_on() && dive.end.get() == start {
            dive.end.set(end);
        } else if end > start
            && self.station.queue.len() as u64 >= end - start + LEAST_BACKLOG
            && self.uses_slot.get()
            && self.slot_streak.get() == 0
            && self.grain.borrow().sharing() == Sharing::Nothing
        {
            dive.root.set(Some(task));
            dive.start.set(start);
            dive.end.set(end);
            dive.polls_left.set(MAX_POLLS);
        }
    }

    /// The next task of the dive, unless that is over.
    #[inline]
    pub(super) fn dive_on(&self) -> Option<Task> {
        let dive = &self.dive;
        dive.polls_left.update(|left| left - 1);
        let task = self.queue.take_slot().or_else(|| {
            let end = dive.end.get();
            (end > dive.start.get() && end == self.queue.end()).then(|| dive.end.set(end - 1))?;
            self.queue.pop_newest()
        });
        if task.as_ref().is_none_or(|task| Some(task.id()) == dive.root.get()) {
            dive.end();
        }
        // The front of the queue comes next.
        self.slot_streak.set(super::MAX_SLOT_STREAK);
        task
    }
}
