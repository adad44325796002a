//! Walking a tree of tiny tasks depth first, once it is wide enough to share.
//!
//! First in, first out, a tree in which tasks spawn and join others is walked breadth first. Then all
//! of its nodes are alive at once, and half of the queue is thousands of leaves whose parents are on
//! this core. So behind other ready tasks, the children of a task that waits to join go first, newest
//! first, until that task runs again or a slice has passed. The queue stays short, and what a thief
//! takes from its front is whole subtrees.

use std::cell::Cell;
use std::ops::Range;

use rt_task::Id;

use crate::policy::tuning::{LIFO_STREAK, LOOK, Nanos, SLICE};

#[derive(Default)]
pub(super) struct DepthFirst {
    /// The task whose descendants go first, while any do.
    root: Cell<Option<Id>>,
    /// Where they start among the ready tasks, and when they began to run.
    start: Cell<u64>,
    since: Cell<Nanos>,
}

impl DepthFirst {
    #[inline(always)]
    pub(super) fn is_on(&self) -> bool {
        self.root.get().is_some()
    }

    /// Starts a walk if it is worth it. `task` waits to join, and its children are the `ready`
    /// tasks from position `first` on.
    #[inline]
    pub(super) fn begin(&self, task: Id, ready: Range<u64>, first: u64, now: Nanos) {
        // A shorter queue keeps its order, and gives thieves enough pieces to choose from.
        if first + 1 < ready.end && ready.start + u64::from(LIFO_STREAK) <= first {
            self.root.set(Some(task));
            self.start.set(first);
            self.since.set(now);
        }
    }

    /// Whether the newest ready task, which is before position `end`, is one of the descendants.
    #[inline(always)]
    pub(super) fn covers(&self, end: u64) -> bool {
        end > self.start.get()
    }

    /// Ends the walk if the next task is the root. Otherwise a task that forks and joins in a loop
    /// would get a whole slice for each poll of any other task.
    #[inline(always)]
    pub(super) fn note_next(&self, task: Option<Id>) {
        if task.is_none() || task == self.root.get() {
            self.root.set(None);
        }
    }

    pub(super) fn note_time(&self, now: Nanos) {
        if now.abs_diff(self.since.get()) >= SLICE {
            self.root.set(None);
        }
    }

    /// Whether this subtree has proved large. The other queued tasks are then likely to be large
    /// subtrees too, and worth stealing.
    pub(super) fn is_deep(&self, now: Nanos) -> bool {
        self.is_on() && now >= self.since.get() + LOOK / 2
    }
}
