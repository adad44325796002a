//! Gives every op that a task polls its turn, however busy the ops before it are.
//!
//! A poll that reads until `RT_PENDING` from a fast peer spends the whole budget, each time, before it
//! gets to its other ops. So an op that is refused in one poll is exempt from the budget in the next.
//! An op that is made during a poll is never exempt in it, and so the poll still ends.

#![forbid(unsafe_code)]

use rt_task::{budget, coop};

use crate::api::status::Status;
use crate::api::waker::TaskContext;
use crate::boundary::{Result, quietly};

/// The poll in which an op last found the budget spent.
#[derive(Default)]
pub(crate) struct Refusal(Option<u32>);

impl Refusal {
    /// Notes a refusal in this poll, and returns whether there was one in an earlier poll.
    pub(crate) fn renew(&mut self, cx: &mut TaskContext) -> bool {
        let now = cx.poll_number();
        self.0.replace(now).is_some_and(|then| then != now)
    }
}

/// Makes a call that polls an op for a task, with its `arguments`. If the budget is spent, `renew` first
/// calls that of the op's [`Refusal`].
#[inline(always)]
pub(crate) fn poll_in_turn<A>(
    arguments: A,
    renew: impl FnOnce(&mut A) -> Result<bool>,
    poll: impl FnOnce(A) -> Status,
) -> Status {
    if budget::is_low() { poll_with_low_budget(arguments, renew, poll) } else { poll(arguments) }
}

#[cold]
#[inline(never)]
fn poll_with_low_budget<A>(
    mut arguments: A,
    renew: impl FnOnce(&mut A) -> Result<bool>,
    poll: impl FnOnce(A) -> Status,
) -> Status {
    if !coop::has_budget_remaining() && quietly(|| renew(&mut arguments)) {
        budget::suspend(|| poll(arguments))
    } else {
        poll(arguments)
    }
}
