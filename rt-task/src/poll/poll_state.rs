//! What a thread knows about the poll in progress.
//!
//! Most of what a task does to its own waker is recorded here, in plain memory, and applied to the
//! state word once, when the poll ends. Nothing here has a destructor, so all of it can be used
//! while a thread exits.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::clock::Nanos;
use crate::base::sys::cold_path;
use crate::info::{Class, Id, SpawnSite, Waits};

/// The budget where there is no limit.
pub(crate) const UNLIMITED: i32 = -1;

/// A task's cell, which this layer only compares and hands back. Its address is even.
pub(crate) type TaskPointer = NonNull<()>;

pub(crate) struct PollState {
    /// The task being polled, or null. With [`NAME_ONLY`] it matches no waker.
    task: Cell<*mut ()>,
    /// Clones of the task's waker, less drops, that its state word has not counted yet.
    pub(crate) refs: Cell<i64>,
    pub(crate) woken: Cell<Woken>,
    pub(crate) waits: WaitsCell,
    /// Set by a [`PriorityGuard`](crate::PriorityGuard).
    pub(crate) class_override: Cell<Option<ClassOverride>>,
    /// Set by a [`SiteGuard`](crate::SiteGuard).
    pub(crate) site_override: Cell<Option<SpawnSite>>,
    /// Operations left, or [`UNLIMITED`].
    pub(crate) budget: Cell<i32>,
    pub(crate) reserve: Cell<Reserve>,
    /// When a rationed poll began its first operation.
    pub(crate) ration_start: Cell<Nanos>,
    /// The thread's [reads](crate::budget::reads) now, and at `ration_start`.
    pub(crate) reads: Cell<u32>,
    pub(crate) reads_before: Cell<u32>,
    /// The `activity` at the last refusal for want of budget, and the refusals since it changed.
    pub(crate) refusals: Cell<(u32, u32)>,
    activity: Cell<u32>,
}

/// Only its own thread uses it. In a `Cell`, the compiler would set a bit by storing one byte, and the
/// load of both at the end of the poll would then stall.
pub(crate) struct WaitsCell(AtomicU16);

impl WaitsCell {
    #[inline(always)]
    pub(crate) fn get(&self) -> Waits {
        Waits(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn set(&self, waits: Waits) {
        self.0.store(waits.0, Relaxed);
    }

    #[inline(always)]
    fn replace(&self, waits: Waits) -> Waits {
        let old = self.get();
        self.set(waits);
        old
    }
}

/// The class that one task's spawns get in place of its own. With no task, it is for the thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassOverride {
    pub(crate) task: Option<Id>,
    pub(crate) class: Class,
}

/// Whether the task being polled has woken itself.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Woken {
    No,
    ToYield,
    /// Only for [an event that has come](crate::budget::wake_as_event).
    AsEvent,
}

/// Marks a task that is not being polled, but whose id the running code reports, as a destructor of its
/// output does.
const NAME_ONLY: usize = 1;

crate::loom::thread_local! {
    static POLL_STATE: PollState = const {
        PollState {
            task: Cell::new(ptr::null_mut()),
            refs: Cell::new(0),
            woken: Cell::new(Woken::No),
            waits: WaitsCell(AtomicU16::new(0)),
            class_override: Cell::new(None),
            site_override: Cell::new(None),
            budget: Cell::new(UNLIMITED),
            reserve: Cell::new(Reserve::of(0)),
            ration_start: Cell::new(0),
            reads: Cell::new(0),
            reads_before: Cell::new(0),
            refusals: Cell::new((0, 0)),
            activity: Cell::new(0),
        }
    };
}

#[inline(always)]
pub(crate) fn with<R>(read: impl FnOnce(&PollState) -> R) -> R {
    // A long `read` would otherwise keep `LocalKey::with` from being inlined.
    let state = POLL_STATE.with(ptr::from_ref);
    // SAFETY: the state lives as long as this thread, and `read` cannot keep the reference.
    read(unsafe { &*state })
}

impl PollState {
    #[inline]
    pub(crate) fn is_polling(&self, task: TaskPointer) -> bool {
        self.task.get() == task.as_ptr()
    }
}

/// What a poll left to be applied to its task's state word.
pub(crate) struct Effects {
    pub(crate) refs: i64,
    pub(crate) woken: Woken,
    pub(crate) waits: Waits,
    pub(crate) spent_budget: bool,
    pub(crate) is_behind: bool,
}

/// The operations that a rationed poll is given in instalments.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(crate) struct Reserve {
    pub(crate) total: i32,
    /// Those that it has yet to be given. It is negated once the poll is denied them.
    pub(crate) held: i32,
}

impl Reserve {
    pub(crate) const fn of(total: i32) -> Self {
        Self { total, held: total }
    }
}

/// Runs `poll`, which must not unwind, as a poll of `polled`, which the caller holds. Polls may nest.
/// If it `is_rationed`, all of its `budget` is held back at first.
#[inline(always)]
pub(crate) fn polling<R>(
    polled: TaskPointer,
    budget: i32,
    is_rationed: bool,
    poll: impl FnOnce() -> R,
) -> (R, Effects) {
    let (task, refs, woken, waits, outer_budget, outer_reserve) = with(
        #[inline(always)]
        |state| {
            let outer = (
                state.task.replace(polled.as_ptr()),
                state.refs.replace(0),
                state.woken.replace(Woken::No),
                state.waits.replace(Waits::NONE),
                state.budget.replace(budget),
                state.reserve.replace(Reserve::of(0)),
            );
            if is_rationed {
                cold_path();
                state.reserve.set(Reserve::of(state.budget.replace(0)));
            }
            outer
        },
    );
    let result = poll();
    with(
        #[inline(always)]
        |state| {
            let (left, Reserve { total, held }) =
                (state.budget.replace(outer_budget), state.reserve.replace(outer_reserve));
            let (spent, spent_budget, is_behind) = if total == 0 {
                (budget - left, left == 0, false)
            } else {
                cold_path();
                (total - held.abs() - left, left == 0 && held <= 0, total > budget)
            };
            state.activity.set(state.activity.get().wrapping_add_signed(1 + spent));
            state.task.set(task);
            let effects = Effects {
                refs: state.refs.replace(refs),
                woken: state.woken.replace(woken),
                waits: state.waits.replace(waits),
                spent_budget,
                is_behind,
            };
            (result, effects)
        },
    )
}

/// Runs `run`, which must not unwind, with `task`'s id as the current one.
pub(crate) fn on_behalf_of(task: TaskPointer, run: impl FnOnce()) {
    let outer = with(|state| state.task.replace(task.as_ptr().map_addr(|at| at | NAME_ONLY)));
    run();
    with(|state| state.task.set(outer));
}

/// The task that this thread is [polling], further up the stack.
#[inline]
pub(crate) fn polled_task() -> Option<TaskPointer> {
    let task = NonNull::new(with(|state| state.task.get()))?;
    (task.addr().get() & NAME_ONLY == 0).then_some(task)
}

/// The task that this thread is polling, or running [on behalf of](on_behalf_of).
#[inline(always)]
pub(crate) fn named_task() -> Option<TaskPointer> {
    NonNull::new(with(|state| state.task.get()).map_addr(|at| at & !NAME_ONLY))
}

#[inline(always)]
pub(crate) fn note_waits(waits: Waits) {
    with(|state| state.waits.set(state.waits.get().union(waits)));
}

/// What has been noted since the poll began, or since the last call. It is for the polls of a future
/// that is no task.
#[inline]
pub fn take_waits() -> Waits {
    with(|state| state.waits.replace(Waits::NONE))
}

#[inline]
pub(crate) fn note_activity(operations: u32) {
    with(|state| state.activity.set(state.activity.get().wrapping_add(operations)));
}

/// A wrapping count of this thread's spawns, polls and budgeted operations.
///
/// Each of those would cost a cache miss or two if the work were shared with another core, so the
/// time between them tells a scheduler whether sharing pays.
#[inline]
pub fn activity() -> u32 {
    with(|state| state.activity.get())
}
