//! Gives every op that a task polls its turn, however busy the ops before it are.
//!
//! A poll that reads until `RT_PENDING` from a fast peer spends the whole budget, each time, before it
//! gets to its other ops. So an op that is refused in one poll is exempt from the budget in the next.
//! An op that is made during a poll is never exempt in it, and so the poll still ends.

#![forbid(unsafe_code)]

use std::task::Context;

use rt_task::{budget, coop};

use crate::api::waker::TaskContext;

/// The poll in which an op last found the budget spent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Refusal(Option<u32>);

impl Refusal {
    /// Notes a refusal in this poll, and returns whether there was one in an earlier poll.
    pub(crate) fn renew(&mut self, cx: &mut TaskContext) -> bool {
        let now = cx.poll_number();
        self.0.replace(now).is_some_and(|then| then != now)
    }
}

/// Polls an op for a task. If the budget is spent, `renew` calls that of the op's [`Refusal`].
#[inline(always)]
pub(crate) fn poll_in_turn<R>(
    cx: &mut TaskContext,
    renew: impl FnOnce(&mut TaskContext) -> bool,
    poll: impl FnOnce(&mut Context<'_>) -> R,
) -> R {
    if coop::has_budget_remaining() || !renew(cx) {
        poll(&mut cx.context())
    } else {
        exempt(|| poll(&mut cx.context()))
    }
}

#[cold]
#[inline(never)]
fn exempt<R>(poll: impl FnOnce() -> R) -> R {
    budget::suspend(poll)
}
