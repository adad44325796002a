//! What a thread knows about the poll in progress.
//!
//! Most of what a task does to its own waker is recorded here, in plain memory, and applied to the
//! state word once, when the poll ends. Nothing here has a destructor, so all of it can be used
//! while a thread exits.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::budget::{UNLIMITED, Waits};
use crate::cell::{Header, Kind, Raw};
use crate::clock::{self, Nanos};
use crate::{Class, Id, SpawnSite};

pub(crate) struct Frame {
    /// The task being polled, or null. With [`NAME_ONLY`] it matches no waker.
    task: Cell<*mut Header>,
    /// Clones of the task's waker, less drops, that its state word has not counted yet.
    pub(crate) refs: Cell<i64>,
    pub(crate) woken: Cell<Woken>,
    pub(crate) waits: Cell<Waits>,
    /// Set by a [`PriorityGuard`](crate::PriorityGuard).
    pub(crate) loan: Cell<Option<Loan>>,
    /// Set by a [`SiteGuard`](crate::SiteGuard).
    pub(crate) lent_site: Cell<Option<SpawnSite>>,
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
    overhead: Cell<Nanos>,
    /// The thread has woken another since it last spun.
    pub(crate) woke_a_thread: Cell<bool>,
}

/// A class that stands in for that of one task, or of the thread outside any.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loan {
    pub(crate) to: Option<Id>,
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

/// Marks a task that only lends its id to the code that is running.
const NAME_ONLY: usize = 1;

crate::loom::thread_local! {
    static FRAME: Frame = const {
        Frame {
            task: Cell::new(ptr::null_mut()),
            refs: Cell::new(0),
            woken: Cell::new(Woken::No),
            waits: Cell::new(Waits::NONE),
            loan: Cell::new(None),
            lent_site: Cell::new(None),
            budget: Cell::new(UNLIMITED),
            reserve: Cell::new(Reserve::of(0)),
            ration_start: Cell::new(0),
            reads: Cell::new(0),
            reads_before: Cell::new(0),
            refusals: Cell::new((0, 0)),
            activity: Cell::new(0),
            overhead: Cell::new(0),
            woke_a_thread: Cell::new(false),
        }
    };
}

#[inline(always)]
pub(crate) fn with<R>(read: impl FnOnce(&Frame) -> R) -> R {
    // A long `read` would otherwise keep `LocalKey::with` from being inlined.
    let frame = FRAME.with(ptr::from_ref);
    // SAFETY: the frame lives as long as this thread, and `read` cannot keep the reference.
    read(unsafe { &*frame })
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

/// Runs `poll`, which must not unwind, as a poll of `raw`, which the caller holds. Polls may nest.
/// Of `budget`, `reserve` is held back at first.
#[inline(always)]
pub(crate) fn polling<R>(
    raw: Raw,
    budget: i32,
    reserve: i32,
    poll: impl FnOnce() -> R,
) -> (R, Effects) {
    let (task, refs, woken, waits, outer_budget, outer_reserve) = with(
        #[inline(always)]
        |frame| {
            (
                frame.task.replace(raw.0.as_ptr()),
                frame.refs.replace(0),
                frame.woken.replace(Woken::No),
                frame.waits.replace(Waits::NONE),
                frame.budget.replace(budget - reserve),
                frame.reserve.replace(Reserve::of(reserve)),
            )
        },
    );
    let result = poll();
    with(
        #[inline(always)]
        |frame| {
            let (left, Reserve { total, held }) =
                (frame.budget.replace(outer_budget), frame.reserve.replace(outer_reserve));
            let spent = budget - reserve - left + total - held.abs();
            frame.activity.set(frame.activity.get().wrapping_add_signed(1 + spent));
            frame.task.set(task);
            let effects = Effects {
                refs: frame.refs.replace(refs),
                woken: frame.woken.replace(woken),
                waits: frame.waits.replace(waits),
                spent_budget: left == 0 && held <= 0,
                is_behind: total > budget,
            };
            (result, effects)
        },
    )
}

/// Runs `run`, which must not unwind, with `raw`'s id as the current one.
pub(crate) fn on_behalf_of(raw: Raw, run: impl FnOnce()) {
    let outer = with(|frame| frame.task.replace(raw.0.as_ptr().map_addr(|at| at | NAME_ONLY)));
    run();
    with(|frame| frame.task.set(outer));
}

/// The task that this thread holds and is polling, further up the stack.
#[inline]
pub(crate) fn polled_task() -> Option<Raw> {
    let task = NonNull::new(with(|frame| frame.task.get()))?;
    (task.addr().get() & NAME_ONLY == 0).then_some(Raw(task))
}

/// Whether the task that is being polled has been aborted, and so will not be polled again.
#[inline]
pub fn is_aborted() -> bool {
    polled_task().is_some_and(|task| task.header().state.is_aborted())
}

/// The task on whose behalf this thread is running. Whoever set it, further up the stack, has a claim
/// on it.
#[inline(always)]
fn named_task() -> Option<Raw> {
    NonNull::new(with(|frame| frame.task.get()).map_addr(|at| at & !NAME_ONLY)).map(Raw)
}

#[inline]
pub(crate) fn task_id() -> Option<Id> {
    let task = named_task()?;
    (task.header().kind() != Kind::StandIn).then(|| task.header().id)
}

/// Like [`task_id`], but a stand-in has one.
#[inline(always)]
pub(crate) fn borrower() -> Option<Id> {
    named_task().map(|task| task.header().id)
}

/// The class of a task that is spawned now.
#[inline(always)]
pub(crate) fn inherited() -> Class {
    match with(|frame| frame.loan.get()) {
        Some(loan) if loan.to == borrower() => loan.class,
        _ => named_task().map_or(Class::DEFAULT, |task| task.header().class().with_pinned(false)),
    }
}

#[inline(always)]
pub(crate) fn note_waits(waits: Waits) {
    with(|frame| frame.waits.update(|noted| noted.union(waits)));
}

/// What has been noted since the poll began, or since the last call. It is for the polls of a future
/// that is no task.
#[inline]
pub fn take_waits() -> Waits {
    with(|frame| frame.waits.take())
}

#[inline]
pub(crate) fn note_activity(operations: u32) {
    with(|frame| frame.activity.set(frame.activity.get().wrapping_add(operations)));
}

/// A wrapping count of this thread's spawns, polls and budgeted operations.
///
/// Each of those would cost a cache miss or two if the work were shared with another core, so the
/// time between them tells a scheduler whether sharing pays.
#[inline]
pub fn activity() -> u32 {
    with(|frame| frame.activity.get())
}

/// Runs `run`, which signals or waits for another thread, and adds its time to [`overhead`].
pub fn as_overhead(run: impl FnOnce()) {
    let (start, before) = (clock::exact(), overhead());
    run();
    with(|frame| frame.overhead.set(before + clock::exact() - start));
}

/// Like [`as_overhead`], for a `wake` that ends another thread's sleep.
pub fn as_wake_up(wake: impl FnOnce()) {
    with(|frame| frame.woke_a_thread.set(true));
    as_overhead(wake);
}

/// The time that this thread has lost to dealing with others. It comes of sharing work, so it must not
/// make that work look long enough to share.
#[inline]
pub fn overhead() -> Nanos {
    with(|frame| frame.overhead.get())
}

const _: () = assert!(align_of::<Header>() > NAME_ONLY);
