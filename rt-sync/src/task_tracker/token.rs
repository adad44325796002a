//! One counted task.
//!
//! All the tokens of a tracker share one reference of its `Arc`: the token that raises the count
//! from zero takes it, and the one that lowers the count to zero drops it. So a task costs one
//! atomic operation on the way in and one on the way out, and not two each.

use std::mem::ManuallyDrop;
use std::{fmt, mem, ptr};

use super::TaskTracker;

/// Counts as one task of a [`TaskTracker`] until it is dropped. A clone counts as another.
#[must_use = "the task stops being counted as soon as this is dropped"]
pub struct TaskTrackerToken(ManuallyDrop<TaskTracker>);

impl TaskTrackerToken {
    #[inline]
    pub(super) fn new(tracker: &TaskTracker) -> Self {
        if tracker.0.enter() {
            mem::forget(tracker.clone());
        }
        // SAFETY: the copy is dropped only in place of the shared reference. That exists while this
        // token is counted, or is about to be taken by a thread that still borrows a tracker.
        Self(ManuallyDrop::new(unsafe { ptr::read(tracker) }))
    }

    /// The tracker that counts this token.
    #[inline]
    pub fn task_tracker(&self) -> &TaskTracker {
        &self.0
    }
}

impl Clone for TaskTrackerToken {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for TaskTrackerToken {
    #[inline]
    fn drop(&mut self) {
        // A guard, since the last token wakes, and a waker may panic.
        let shared = SharedReference(&mut self.0);
        if !shared.0.0.leave() {
            mem::forget(shared);
        }
    }
}

/// Is dropped only by the token that lowers the count to zero.
struct SharedReference<'a>(&'a mut ManuallyDrop<TaskTracker>);

impl Drop for SharedReference<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the count fell to zero, so the shared reference is ours to drop.
        unsafe { ManuallyDrop::drop(self.0) };
    }
}

impl fmt::Debug for TaskTrackerToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskTrackerToken").field(self.task_tracker()).finish()
    }
}
