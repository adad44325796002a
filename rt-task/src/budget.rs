//! The budget as primitives and schedulers see it. Programs use [`crate::coop`].
//!
//! A future that always finds its channel or socket ready would never return `Pending`, and would
//! keep its thread for ever. So each poll of a task may complete 128 operations, after which every
//! primitive returns `Pending` and the task goes to the back of its queue.

#![forbid(unsafe_code)]

use std::fmt;
use std::task::{Context, Poll};

use crate::frame;

pub(crate) const BUDGET: i32 = 128;
pub(crate) const UNLIMITED: i32 = -1;

/// What a task is waiting for.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Wait {
    /// Something that is not one of our primitives.
    Other,
    /// Another task.
    Join,
    /// A message, room for one, or a notification.
    Channel,
    /// A lock or a permit.
    Lock,
    /// A deadline.
    Timer,
    /// A descriptor.
    Io,
    /// The blocking pool.
    Blocking,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["other", "join", "channel", "lock", "timer", "io", "blocking"][*self as usize])
    }
}

impl Wait {
    /// Every kind, in the order of their discriminants.
    pub const ALL: [Self; 7] =
        [Self::Other, Self::Join, Self::Channel, Self::Lock, Self::Timer, Self::Io, Self::Blocking];
}

/// Polls one operation under the budget.
///
/// With none left, `operation` is not called: the task is woken and gets `Pending`. Otherwise
/// `Ready` costs one, and `Pending` is free and records `wait` as what the task waits for.
#[inline(always)]
pub fn poll_op<T>(
    cx: &mut Context<'_>,
    wait: Wait,
    operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    std::task::ready!(poll_remaining(cx));
    let poll = operation(cx);
    if poll.is_ready() {
        spend();
    } else {
        frame::with(|frame| frame.wait.set(wait));
    }
    poll
}

/// Records `wait` as what the task waits for, unless this poll has recorded something else. It is for
/// a wait that usually stands beside the real work, such as one for cancellation.
#[inline]
pub fn note_side_wait(wait: Wait) {
    frame::with(|frame| frame.wait.update(|noted| if noted == Wait::Other { wait } else { noted }));
}

/// The budget, if any is left; it is negative where there is no limit. With none left, the task is
/// woken and gets `Pending`.
#[inline(always)]
pub fn poll_remaining(cx: &Context<'_>) -> Poll<i32> {
    match remaining() {
        0 => {
            refuse(cx);
            Poll::Pending
        }
        left => Poll::Ready(left),
    }
}

/// So many refusals within one poll mean that another executor is blocking inside it, and would
/// spin for ever on a spent budget.
const MAX_REFUSALS: u32 = 1 << 14;

#[cold]
fn refuse(cx: &Context<'_>) {
    frame::with(|frame| {
        let (poll, count) = frame.refusals.get();
        let count = if poll == frame::activity() { count + 1 } else { 1 };
        frame.refusals.set((frame::activity(), count % MAX_REFUSALS));
        if count == MAX_REFUSALS {
            frame.budget.set(BUDGET);
        }
    });
    cx.waker().wake_by_ref();
}

#[inline(always)]
pub(crate) fn remaining() -> i32 {
    frame::with(|frame| frame.budget.get())
}

/// Spends one unit, if there is one.
#[inline(always)]
pub fn spend() {
    frame::with(|frame| frame.budget.update(|left| left - i32::from(left > 0)));
}

#[inline]
pub(crate) fn replace(budget: i32) -> i32 {
    frame::with(|frame| frame.budget.replace(budget))
}

/// Runs `run` with no budget, and then puts back what was left, even after a panic.
#[inline]
pub fn suspend<R>(run: impl FnOnce() -> R) -> R {
    let _restore = Restore(replace(UNLIMITED));
    run()
}

/// Runs `poll` with a full budget of its own, as `block_on` does for each poll of its future.
#[inline]
pub fn renew<R>(poll: impl FnOnce() -> R) -> R {
    let _restore = Restore(replace(BUDGET));
    frame::note_activity(1);
    poll()
}

/// Runs `poll` with one unit if none is left, so that a future polled after a busy one is not starved.
#[inline(always)]
pub fn with_at_least_one<R>(poll: impl FnOnce() -> R) -> R {
    let _restore = (remaining() == 0).then(|| Restore(replace(1)));
    poll()
}

struct Restore(i32);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        replace(self.0);
    }
}
