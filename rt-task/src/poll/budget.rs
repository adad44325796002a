//! The budget as primitives and schedulers see it. Programs use [`crate::coop`].
//!
//! A future that always finds its channel or socket ready would never return `Pending`, and would
//! keep its thread for ever. So each poll of a task may complete 128 operations, after which every
//! primitive returns `Pending` and the task yields.
//!
//! Such a task may work for long on each message. So from then until it next waits, it is
//! *rationed*: it is given its 128 in instalments, and no more once they have taken a
//! [slice](SLICE). The time counts from its first operation, as fewer of those would not shorten
//! whatever else it does in a poll.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::task::{Context, Poll, Waker};

use super::poll_state::{self, PollState, Reserve, UNLIMITED, Woken};
use crate::base::clock::{self, SLICE};
pub use crate::info::wait::{Wait, Waits, count_observer, is_observed, waking_as};

pub(crate) const BUDGET: i32 = 128;

/// Polls one operation under the budget.
///
/// With none left, `operation` is not called: the task is woken and gets `Pending`. Otherwise
/// `Ready` costs one, and `Pending` is free and adds `wait` to what the task waits for.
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
        poll_state::note_waits(wait.into());
    }
    poll
}

/// Adds a [side wait](Waits) to what the task waits for.
#[inline]
pub fn note_side_wait(wait: Wait) {
    poll_state::note_waits(Waits::of_side(wait));
}

/// The budget, if any is left; it is negative where there is no limit. With none left, the task is
/// woken and gets `Pending`.
#[inline(always)]
pub fn poll_remaining(cx: &Context<'_>) -> Poll<i32> {
    match poll_state::with(|state| state.budget.get()) {
        0 => top_up_or_refuse(cx),
        left => Poll::Ready(left),
    }
}

/// So many refusals within one poll mean that another executor is blocking inside it, and would
/// spin for ever on a spent budget.
const MAX_REFUSALS: u32 = 1 << 14;

#[cold]
#[inline(never)]
fn top_up_or_refuse(cx: &Context<'_>) -> Poll<i32> {
    if let left @ 1.. = top_up() {
        return Poll::Ready(left);
    }
    poll_state::with(|state| {
        let (poll, count) = state.refusals.get();
        let count = if poll == poll_state::activity() { count + 1 } else { 1 };
        state.refusals.set((poll_state::activity(), count % MAX_REFUSALS));
        if count == MAX_REFUSALS {
            state.budget.set(BUDGET);
        }
    });
    crate::spans::as_yield(|| {
        if is_reading() { wake_as_event(cx.waker()) } else { cx.waker().wake_by_ref() }
    });
    Poll::Pending
}

/// Notes that the current poll has had input from a descriptor.
#[inline(always)]
pub fn note_read() {
    poll_state::with(|state| state.reads.update(|reads| reads.wrapping_add(1)));
}

/// A wrapping count of this thread's calls of [`note_read`].
#[inline]
pub fn reads() -> u32 {
    poll_state::with(|state| state.reads.get())
}

/// Whether the current poll is rationed, and has [read](note_read). If it runs out again, its input
/// comes faster than a yielder's turns do.
pub fn is_reading() -> bool {
    poll_state::with(|state| state.reserve.get().total > 0 && state.reads != state.reads_before)
}

#[inline(always)]
pub(crate) fn remaining() -> i32 {
    match poll_state::with(|state| state.budget.get()) {
        0 => top_up(),
        left => left,
    }
}

#[cold]
#[inline(never)]
fn top_up() -> i32 {
    poll_state::with(next_instalment)
}

fn next_instalment(state: &PollState) -> i32 {
    let Reserve { total, held: held @ 1.. } = state.reserve.get() else { return 0 };
    let (now, spent) = (clock::now(), total - held);
    if spent == 0 {
        state.ration_start.set(now);
        state.reads_before.set(state.reads.get());
    }
    let grant = instalment(spent, now.saturating_sub(state.ration_start.get())).min(held);
    state.reserve.set(Reserve { total, held: if grant == 0 { -held } else { held - grant } });
    state.budget.set(grant);
    grant
}

/// How many more operations to allow, after `spent` have taken `elapsed`.
fn instalment(spent: i32, elapsed: clock::Nanos) -> i32 {
    // A poll may need two to get anywhere: one to see that a socket is ready, and one to use it.
    if spent == 0 {
        return 2;
    }
    // The first few may have been the quick ones, so it only goes so far before it looks again.
    let fitting = spent as u64 * SLICE.saturating_sub(elapsed) / (elapsed + 1);
    fitting.min(7 * spent as u64) as i32
}

/// Whether the next operation may be refused. It is for keeping cold code off the hot path.
#[inline(always)]
pub fn is_low() -> bool {
    poll_state::with(|state| state.budget.get() == 0)
}

/// For a consumer whose backlog has grown, and which would otherwise never catch up. A rationed poll
/// may do all that fits in its slice, however many operations that is. If that is not enough, its
/// task [is behind](crate::Task::is_behind).
#[cold]
pub fn catch_up() {
    // No operation takes less than a nanosecond.
    let (total, more) = (SLICE as i32, SLICE as i32 - BUDGET);
    poll_state::with(|state| {
        if let Reserve { total: BUDGET, held } = state.reserve.get() {
            state.reserve.set(Reserve { total, held: held + if held < 0 { -more } else { more } });
        }
    });
}

/// Whether the current poll is trying to [catch up](catch_up).
pub fn is_behind() -> bool {
    poll_state::with(|state| state.reserve.get().total > BUDGET)
}

/// Whether a poll under the budget has outlasted a [slice](SLICE), and so ought to yield.
#[inline]
pub fn is_overdue() -> bool {
    poll_state::with(|state| state.budget.get()) != UNLIMITED && clock::slice_is_over()
}

/// Wakes the current task, whose poll is [overdue](is_overdue) or out of budget though its event has come.
/// Unless it also yields, it is queued as if that event had woken it.
pub fn wake_as_event(waker: &Waker) {
    let has_yielded = || poll_state::with(|state| state.woken.get() == Woken::ToYield);
    let had_yielded = has_yielded();
    crate::spans::as_yield(|| waker.wake_by_ref());
    if !had_yielded && has_yielded() {
        poll_state::with(|state| state.woken.set(Woken::AsEvent));
    }
}

/// Spends one unit, if there is one.
#[inline(always)]
pub fn spend() {
    poll_state::with(|state| state.budget.update(|left| left - i32::from(left > 0)));
}

/// Spends one unit, unless some have gone since [`poll_remaining`] gave `before`.
#[inline(always)]
pub fn spend_unless_paid(before: i32) {
    if poll_state::with(|state| state.budget.get()) == before {
        spend();
    }
}

#[inline]
pub(crate) fn replace(budget: i32) -> i32 {
    poll_state::with(|state| state.budget.replace(budget))
}

/// Runs `run` with no budget, and then puts back what was left, even after a panic.
#[inline]
pub fn suspend<R>(run: impl FnOnce() -> R) -> R {
    let _restore = Restore(replace(UNLIMITED));
    run()
}

/// Runs `poll` as if the budget were spent, and leaves no trace of it. An operation that is polled so
/// takes its place in line, if it has one, and does not complete.
#[inline]
pub fn withhold<R>(poll: impl FnOnce() -> R) -> R {
    struct RestoreRest(Reserve, (u32, u32), Waits);
    impl Drop for RestoreRest {
        #[inline]
        fn drop(&mut self) {
            poll_state::with(|state| {
                state.reserve.set(self.0);
                state.refusals.set(self.1);
                state.waits.set(self.2);
            });
        }
    }
    let _budget = Restore(replace(0));
    let _rest = poll_state::with(|state| {
        RestoreRest(state.reserve.replace(Reserve::of(0)), state.refusals.take(), state.waits.get())
    });
    poll()
}

/// The budget of a future that is no task, such as that of a `block_on`.
#[derive(Debug, Default)]
pub struct Ration {
    /// Whether a poll has spent its budget since the future last waited.
    is_rationed: Cell<bool>,
}

impl Ration {
    /// Runs `poll` with a budget of its own, as if it were a task's.
    #[inline]
    pub fn poll<R>(&self, poll: impl FnOnce() -> R) -> R {
        struct RestoreReserve(Reserve);
        impl Drop for RestoreReserve {
            fn drop(&mut self) {
                poll_state::with(|state| state.reserve.set(self.0));
            }
        }
        let reserve = BUDGET * i32::from(self.is_rationed.get());
        let _budget = Restore(replace(BUDGET - reserve));
        let _reserve =
            RestoreReserve(poll_state::with(|state| state.reserve.replace(Reserve::of(reserve))));
        poll_state::note_activity(1);
        let result = poll();
        if poll_state::with(|state| state.budget.get() == 0 && state.reserve.get().held <= 0) {
            self.is_rationed.set(true);
        }
        result
    }

    /// Notes that the last poll did not wake itself.
    #[inline]
    pub fn note_wait(&self) {
        self.is_rationed.set(false);
    }
}

/// Runs `poll` with a full budget of its own.
#[inline]
pub fn renew<R>(poll: impl FnOnce() -> R) -> R {
    Ration::default().poll(poll)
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

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    /// The operations that a rationed poll completes, if each takes `cost`.
    fn operations(cost: clock::Nanos) -> i32 {
        let mut spent = 0;
        while let grant @ 1.. = instalment(spent, spent as u64 * cost).min(BUDGET - spent) {
            spent += grant;
        }
        spent
    }

    #[test]
    fn a_rationed_poll_gets_what_fits_in_a_slice_from_two_to_the_whole_budget() {
        let costs = [0, 10, 700, 3000, 30_000, SLICE, 1000 * SLICE];
        assert_eq!(costs.map(operations), [128, 128, 128, 33, 3, 2, 2]);
    }
}
