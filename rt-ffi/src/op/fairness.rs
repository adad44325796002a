//! Keeps a busy op from starving the other ops that the same task polls.
//!
//! A poll that reads until `RT_PENDING` from a fast peer spends the task's whole budget, each time,
//! before it gets to its other ops. So an op that finds the budget spent in one poll is exempt from
//! it in the next. An op that is made during a poll is never exempt in it, and so the poll still
//! ends.

#![forbid(unsafe_code)]

use rt_task::{budget, coop};

use crate::boundary::entry::call_or_default;
use crate::boundary::error::Result;
use crate::boundary::status::Status;
use crate::host::context::TaskContext;

/// The poll in which an op last found the budget spent.
#[derive(Default)]
pub(crate) struct BudgetMiss(Option<u32>);

impl BudgetMiss {
    /// Notes that the budget is spent in this poll, and returns whether the last miss was in an
    /// earlier poll.
    pub(crate) fn record_miss(&mut self, cx: &mut TaskContext) -> bool {
        let now = cx.poll_number();
        self.0.replace(now).is_some_and(|then| then != now)
    }
}

/// Calls `poll`, which polls an op for a task. If the budget is spent it first calls `record_miss`,
/// which is to call [`BudgetMiss::record_miss`], and lifts the budget if that gives true.
#[inline(always)]
pub(crate) fn poll_fairly<A>(
    arguments: A,
    record_miss: impl FnOnce(&mut A) -> Result<bool>,
    poll: impl FnOnce(A) -> Status,
) -> Status {
    if budget::is_low() {
        poll_with_low_budget(arguments, record_miss, poll)
    } else {
        poll(arguments)
    }
}

#[cold]
#[inline(never)]
fn poll_with_low_budget<A>(
    mut arguments: A,
    record_miss: impl FnOnce(&mut A) -> Result<bool>,
    poll: impl FnOnce(A) -> Status,
) -> Status {
    if !coop::has_budget_remaining() && call_or_default(|| record_miss(&mut arguments)) {
        budget::suspend(|| poll(arguments))
    } else {
        poll(arguments)
    }
}
