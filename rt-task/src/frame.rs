//! What a thread knows about the poll in progress.
//!
//! Most of what a task does to its own waker is recorded here, in plain memory, and applied to the
//! state word once, when the poll ends. Nothing here has a destructor, so all of it can be used
//! while a thread exits.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::time::{Duration, Instant};

use crate::Id;
use crate::budget::{UNLIMITED, Wait};
use crate::cell::{Header, Kind, Raw};

pub(crate) struct Frame {
    /// The task being polled, or null. With [`NAME_ONLY`] it matches no waker.
    task: Cell<*mut Header>,
    /// Clones of the task's waker, less drops, that its state word has not counted yet.
    pub(crate) refs: Cell<i64>,
    /// The task woke itself.
    pub(crate) woken: Cell<bool>,
    pub(crate) wait: Cell<Wait>,
    /// Operations left, or [`UNLIMITED`].
    pub(crate) budget: Cell<i32>,
    /// The `activity` at the last refusal for want of budget, and the refusals since it changed.
    pub(crate) refusals: Cell<(u32, u32)>,
    activity: Cell<u32>,
    overhead: Cell<Duration>,
}

/// Marks a task that only lends its id to the code that is running.
const NAME_ONLY: usize = 1;

crate::loom::thread_local! {
    static FRAME: Frame = const {
        Frame {
            task: Cell::new(ptr::null_mut()),
            refs: Cell::new(0),
            woken: Cell::new(false),
            wait: Cell::new(Wait::Other),
            budget: Cell::new(UNLIMITED),
            refusals: Cell::new((0, 0)),
            activity: Cell::new(0),
 overhead: Cell::new(Duration::ZERO),
        }
    };
}

#[inline(always)]
pub(crate) fn with<R>(read: impl FnOnce(&Frame) -> R) -> R {
    FRAME.with(read)
}

impl Frame {
    #[inline]
    pub(crate) fn is_polling(&self, raw: Raw) -> bool {
        self.task.get() == raw.0.as_ptr()
    }
}

/// What a poll left to be applied to its task's state word.
pub(crate) struct Effects {
    pub(crate) refs: i64,
    pub(crate) woken: bool,
    pub(crate) wait: Wait,
    pub(crate) spent_budget: bool,
}

/// Runs `poll`, which must not unwind, as a poll of `raw`, which the caller holds. Polls may nest.
#[inline(always)]
pub(crate) fn polling<R>(raw: Raw, budget: i32, poll: impl FnOnce() -> R) -> (R, Effects) {
    let (task, refs, woken, wait, outer_budget) = with(|frame| {
        (
            frame.task.replace(raw.0.as_ptr()),
            frame.refs.replace(0),
            frame.woken.replace(false),
            frame.wait.replace(Wait::Other),
            frame.budget.replace(budget),
        )
    });
    let result = poll();
    with(|frame| {
        let spent = budget - frame.budget.replace(outer_budget);
        frame.activity.set(frame.activity.get().wrapping_add_signed(1 + spent));
        frame.task.set(task);
        let effects = Effects {
            refs: frame.refs.replace(refs),
            woken: frame.woken.replace(woken),
            wait: frame.wait.replace(wait),
            spent_budget: spent == budget,
        };
        (result, effects)
    })
}

/// Runs `run`, which must not unwind, with `raw`'s id as the current one.
pub(crate) fn on_behalf_of(raw: Raw, run: impl FnOnce()) {
    let outer = with(|frame| frame.task.replace(raw.0.as_ptr().map_addr(|at| at | NAME_ONLY)));
    run();
    with(|frame| frame.task.set(outer));
}

#[inline]
pub(crate) fn task_id() -> Option<Id> {
    let task = with(|frame| frame.task.get()).map_addr(|at| at & !NAME_ONLY);
    // Whoever set the frame's task, further up this stack, has a claim on it.
    let task = Raw(NonNull::new(task)?);
    (task.header().kind() != Kind::StandIn).then(|| task.header().id)
}

#[inline]
pub(crate) fn note_activity(operations: u32) {
    with(|frame| frame.activity.set(frame.activity.get().wrapping_add(operations)));
}

/// Counts the moving of a `T` to another task as [`activity`], by its size. It is free for a small one.
#[inline]
pub fn note_moved<T>() {
    note_copied(size_of::<T>());
}

/// Counts the copying of `bytes` for another task as [`activity`]. A second core would only make that
/// slower, so it must not look like long work.
#[inline(always)]
pub fn note_copied(bytes: usize) {
    /// Moving this much between cores costs about as much as one operation.
    const BYTES: usize = 1024;
    if bytes >= BYTES {
        note_activity((bytes / BYTES) as u32);
    }
}

/// A wrapping count of this thread's spawns, polls and budgeted operations.
///
/// Each of those would cost a cache miss or two if the work were shared with another core, so the
/// time between them tells a scheduler whether sharing pays.
#[inline]
pub fn activity() -> u32 {
    with(|frame| frame.activity.get())
}

/// Runs `run`, which wakes or waits for another thread, and adds its time to [`overhead`].
pub fn as_overhead(run: impl FnOnce()) {
    let (start, before) = (Instant::now(), overhead());
    run();
    with(|frame| frame.overhead.set(before + start.elapsed()));
}

/// The time that this thread has lost to dealing with others. It comes of sharing work, so it must not
/// make that work look long enough to share.
#[inline]
pub fn overhead() -> Duration {
    with(|frame| frame.overhead.get())
}

const _: () = assert!(align_of::<Header>() > NAME_ONLY);
