//! Making a task, and the right to run it. Safety comments cite the rules in [`super::cell`].

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{Poll, Waker};

use super::cell::{Header, Kind, Raw, Streak};
use super::state::{Begin, Complete, Suspend};
use super::waker::{self, wake_contained};
use super::{JoinHandle, Roster, roster};
use crate::base::contained::Panic;
use crate::base::sys;
use crate::info::{Class, Id, Label, TaskInfo, Wait, Waits};
use crate::poll::budget::{BUDGET, is_observed, waking_as};
use crate::poll::inspect;
use crate::poll::poll_state::{self, UNLIMITED, Woken};

/// Where a woken task goes. It is stored in the task and cloned for each wake.
pub trait Schedule: Clone + Send + Sync + 'static {
    /// Queues `task`. This is called inside `wake` and `abort`, on any thread and perhaps under the
    /// caller's locks, so it should neither run the task nor drop it.
    fn schedule(self, task: Task);
}

impl<F: Fn(Task) + Clone + Send + Sync + 'static> Schedule for F {
    fn schedule(self, task: Task) {
        self(task);
    }
}

/// Futures larger than this are boxed by [`box_if_large!`](crate::box_if_large). It trades a second
/// allocation against stack: an unoptimised build copies a future at every call that moves it.
pub const MAX_INLINE_FUTURE: usize = if cfg!(debug_assertions) { 2048 } else { 16 * 1024 };

/// Evaluates an expression with a future rebound to a pinned box, if its type is large.
///
/// It must come first in any public function that takes a future by value, and it is a macro
/// because a call would itself copy the future.
///
/// ```
/// fn run<F: Future>(future: F) -> F::Output {
///     rt_task::box_if_large!(future: F => rt_task::park::block_on(future))
/// }
/// assert_eq!(run(async { 1 }), 1);
/// ```
#[macro_export]
macro_rules! box_if_large {
    ($future:ident: $type:ty => $body:expr) => {
        if const { ::core::mem::size_of::<$type>() > $crate::MAX_INLINE_FUTURE } {
            let _hint = $crate::spans::Hint::boxed(::core::mem::size_of::<$type>());
            let $future = ::std::boxed::Box::pin($future);
            $body
        } else {
            $body
        }
    };
}

/// Makes a task of `future`. The caller queues or runs the [`Task`]; later wakes go to `scheduler`.
#[inline]
#[track_caller]
pub fn spawn<F, S>(future: F, scheduler: S) -> (Task, JoinHandle<F::Output>)
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
    S: Schedule,
{
    // SAFETY: the future and its output may go to any thread.
    box_if_large!(future: F => unsafe { spawn_local(future, scheduler) })
}

/// Like [`spawn`], for a future that is not `Send`.
///
/// # Safety
/// The [`Task`], here and whenever `scheduler` is given it, must be run or dropped on this thread.
#[inline]
#[track_caller]
pub unsafe fn spawn_local<F, S>(future: F, scheduler: S) -> (Task, JoinHandle<F::Output>)
where
    F: Future + 'static,
    F::Output: 'static,
    S: Schedule,
{
    let raw = box_if_large!(future: F => Raw::allocate(future, scheduler));
    // SAFETY: a new cell counts one handle, and its output is `F::Output`.
    (Task(raw), unsafe { JoinHandle::new(raw) })
}

/// The sole right to poll a task, which run queues hold. Dropping it cancels the task.
#[must_use = "dropping a `Task` cancels it"]
pub struct Task(pub(crate) Raw);

// SAFETY: the future is `Send`, or else the caller of `spawn_local` vouches for where this is used.
unsafe impl Send for Task {}
// SAFETY: a shared reference only reads.
unsafe impl Sync for Task {}

/// How a [run](Task::run) ended.
#[derive(Debug)]
#[must_use = "dropping a task that should run again cancels it"]
pub enum Ran {
    /// The task is over.
    Finished,
    /// It will be scheduled when it is woken.
    Waiting(Waits),
    /// It was woken during the poll, and must be queued again.
    Again {
        /// The task.
        task: Task,
        /// Whether it had run out of budget.
        spent_budget: bool,
    },
}

impl Task {
    /// Polls the task once under [the budget](crate::budget), or drops its future if it was aborted.
    ///
    /// A task that waits for the first time joins `roster`, through which it can be cancelled later.
    #[inline(always)]
    pub fn run(self, roster: &Roster) -> Ran {
        self.run_noting_end(roster, || {})
    }

    /// Like [`run`](Self::run). If the task ends, `note_end` is called once, before any handle can tell.
    /// It must not panic.
    #[inline(always)]
    pub fn run_noting_end(self, roster: &Roster, note_end: impl Fn()) -> Ran {
        match self.0.header().state.begin() {
            // SAFETY: `settle` holds the task, and its future is there.
            Begin::Poll => self.settle(roster, None, note_end, |raw| unsafe { poll(raw) }),
            Begin::Cancel => {
                self.end(None, note_end);
                Ran::Finished
            }
            Begin::Inspect { is_woken } => self.inspect(roster, is_woken, note_end),
        }
    }

    /// Whether it is queued for [an inspection](crate::inspect), and has not been woken.
    #[inline]
    pub fn is_only_inspected(&self) -> bool {
        self.0.header().state.is_waiting()
    }

    #[cold]
    #[inline(never)]
    fn inspect(self, roster: &Roster, is_woken: bool, note_end: impl Fn()) -> Ran {
        let (waits, since) = self.0.header().last_wait();
        // It is sent once the task waits again, where the next dump will look for it.
        let mut _reply = None;
        // SAFETY: `settle` holds the task, and its future is there. The waker is lent for this poll
        // only, during which rule 1 holds.
        self.settle(roster, (!is_woken).then_some(since), note_end, |raw| unsafe {
            let waker = waker::borrowed(raw);
            // A future may decline an inspection, so that does not use up a wake.
            if is_woken {
                waker.wake_by_ref();
            }
            let Some(request) = inspect::take_request(raw.header().id) else {
                poll_state::note_waits(waits);
                return Poll::Pending;
            };
            let (poll, found) = request.serve(&waker, |waker| raw.poll(waker));
            if found.is_empty() {
                poll_state::note_waits(waits);
            }
            _reply = Some(found);
            poll
        })
    }

    /// Has `poll` poll the future, which it must do without unwinding, and does what comes of that. A
    /// wait counts from now, unless it goes on from `since`.
    #[inline(always)]
    fn settle(
        self,
        roster: &Roster,
        since: Option<u32>,
        note_end: impl Fn(),
        poll: impl FnOnce(Raw) -> Poll<()>,
    ) -> Ran {
        let raw = self.into_inner();
        let streak = &raw.header().streak;
        // SAFETY: we hold the task (rule 2).
        let is_rationed = streak.with(|streak| unsafe { *streak >= Streak::SpentBudget });
        let (poll, effects) = poll_state::polling(raw.0.cast(), BUDGET, is_rationed, || poll(raw));
        if poll.is_ready() {
            // SAFETY: we hold the task, and its outcome is stored.
            unsafe { finish(raw, effects.refs, note_end) };
            return Ran::Finished;
        }
        let state = &raw.header().state;
        if effects.woken != Woken::No {
            if effects.refs != 0 {
                state.retain(effects.refs);
            }
            let spent_budget = effects.spent_budget;
            let next = |streak: Streak| match (spent_budget, effects.is_behind) {
                (false, _) if effects.woken == Woken::AsEvent => Streak::None,
                (false, _) => streak.max(Streak::Yielded),
                (true, _) if effects.woken == Woken::AsEvent => Streak::Ongoing,
                (true, false) => Streak::SpentBudget,
                (true, true) => Streak::Behind,
            };
            // SAFETY: we hold the task (rule 2).
            streak.with_mut(|streak| unsafe { *streak = next(*streak) });
            return Ran::Again { task: Self(raw), spent_budget };
        }
        // SAFETY: we hold the task. It must be listed before another thread can claim it.
        unsafe {
            streak.with_mut(|streak| *streak = Streak::None);
            roster.insert(raw);
        }
        raw.header().note_wait(effects.waits, since.unwrap_or_else(|| roster.clock()));
        match state.suspend(effects.refs) {
            Suspend::Idle => Ran::Waiting(effects.waits),
            Suspend::Again => Ran::Again { task: Self(raw), spent_budget: false },
        }
    }

    /// Runs, with no budget, a task whose future is ready at its first poll.
    pub(crate) fn run_job(self, note_end: impl Fn()) {
        if matches!(self.0.header().state.begin(), Begin::Cancel) {
            return self.end(None, note_end);
        }
        let raw = self.into_inner();
        // SAFETY: we hold the task (rule 2), and it is not complete.
        let (poll, effects) =
            poll_state::polling(raw.0.cast(), UNLIMITED, false, || unsafe { poll(raw) });
        assert!(poll.is_ready());
        // SAFETY: we hold the task, and its outcome is stored.
        unsafe { finish(raw, effects.refs, note_end) };
    }

    /// Like dropping the task, with a `note_end` as for [`run_noting_end`](Self::run_noting_end).
    pub fn cancel_noting_end(self, note_end: impl Fn()) {
        self.end(None, note_end);
    }

    /// Drops the future, and gives the handle `cause` as a panic, or else a cancellation.
    pub(crate) fn end(self, cause: Option<Panic>, note_end: impl Fn()) {
        let raw = self.into_inner();
        // SAFETY: we hold the task (rule 2), and `end` stores an outcome.
        unsafe {
            let ((), effects) =
                poll_state::polling(raw.0.cast(), UNLIMITED, false, || raw.end(cause));
            finish(raw, effects.refs, note_end);
        }
    }

    /// Gives the task to its scheduler, as a wake does.
    ///
    /// # Panics
    /// If it has never waited.
    pub fn schedule(self) {
        // SAFETY: we hold the task (rule 2).
        assert!(self.0.header().roster.with(|roster| unsafe { (*roster).is_some() }));
        // SAFETY: we hold the task, and give it up.
        unsafe { self.into_inner().schedule() };
    }

    /// Starts to fetch the task's memory, for one that another core made or woke.
    #[inline]
    pub fn prefetch(&self) {
        let cell = self.0.0.as_ptr().cast::<u8>();
        sys::prefetch(cell);
        sys::prefetch(cell.wrapping_add(size_of::<Header>()));
    }

    /// Shows a new task to tokio-console, as one of a `kind` whose future is an `F`. This can run a
    /// `tracing` subscriber if [`is_on`](crate::spans::is_on).
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn open_span<F>(&self, kind: &'static str) {
        self.0.header().span.open::<F>(kind, self.id());
    }

    /// The task's id.
    #[inline]
    pub fn id(&self) -> Id {
        self.0.header().id
    }

    /// The task's priority, and whether it is pinned.
    #[inline(always)]
    pub fn class(&self) -> Class {
        self.0.header().class()
    }

    /// The key of the roster to which the task is [pinned](Roster::pin_current), if it is.
    #[inline(always)]
    pub fn pinned_to(&self) -> Option<usize> {
        // SAFETY: we hold the task.
        unsafe { roster::pinned_to(self.0) }
    }

    /// The [owner](Roster::owned_by) of the task's roster, or null if the task has never waited. A
    /// task that is given to [`Schedule::schedule`] has waited.
    #[inline(always)]
    pub fn owner(&self) -> *const () {
        // SAFETY: we hold the task.
        unsafe { roster::owner_of(self.0) }
    }

    /// What the task last said that it is doing.
    #[inline]
    pub fn label(&self) -> Option<Label> {
        self.0.header().label()
    }

    /// The kind of the wait that has just ended. It is for the [`Schedule::schedule`] that is given the task.
    pub fn waited_for(&self) -> Wait {
        let (waits, _) = self.0.header().last_wait();
        if self.0.header().state.is_aborted() { waits.main() } else { waits.ended_now() }
    }

    /// Marks a task that only stands in for the future of a `block_on`. Inside it
    /// [`try_id`](crate::try_id) gives `None`.
    pub fn stand_in(self) -> Self {
        self.0.header().set_kind(Kind::StandIn);
        self
    }

    /// Whether its last poll woke it, and so meant to give way. A task that another thread woke during
    /// that poll has not yielded, nor has one that [stopped for an event](crate::budget::wake_as_event).
    #[inline]
    pub fn has_yielded(&self) -> bool {
        // SAFETY: we hold the task (rule 2), and only a run, which takes it by value, writes this.
        self.0
            .header()
            .streak
            .with(|streak| unsafe { !matches!(*streak, Streak::None | Streak::Ongoing) })
    }

    /// Whether it is a [stand-in](Self::stand_in).
    #[inline]
    pub fn is_stand_in(&self) -> bool {
        self.0.header().kind() == Kind::StandIn
    }

    /// The task's id, spawn site and priority.
    #[inline]
    pub fn info(&self) -> TaskInfo {
        self.0.header().info()
    }

    /// A number that tasks share if they have one spawn site and one type of future. The type tells
    /// apart the users of a function that spawns for them.
    #[inline]
    pub fn origin(&self) -> usize {
        self.0.header().origin()
    }

    /// Whether the task was trying to [catch up](crate::budget::catch_up) when it last spent its
    /// budget, and has not waited since.
    pub fn is_behind(&self) -> bool {
        // SAFETY: we hold the task (rule 2).
        self.0.header().streak.with(|streak| unsafe { *streak == Streak::Behind })
    }

    /// The task as a pointer, for a queue of atomic slots.
    #[inline]
    pub fn into_raw(self) -> NonNull<()> {
        self.into_inner().0.cast()
    }

    /// The inverse of [`into_raw`](Self::into_raw).
    ///
    /// # Safety
    /// `pointer` came from `into_raw`, and is turned back only once.
    #[inline]
    pub unsafe fn from_raw(pointer: NonNull<()>) -> Self {
        Self(Raw(pointer.cast()))
    }

    #[inline]
    fn into_inner(self) -> Raw {
        ManuallyDrop::new(self).0
    }
}

/// # Safety
/// The caller holds the task, and its future is there.
#[inline(always)]
unsafe fn poll(raw: Raw) -> Poll<()> {
    // SAFETY: the caller's promise. The waker is lent for this poll only, during which rule 1 holds.
    unsafe { raw.poll(&waker::borrowed(raw)) }
}

/// Publishes the outcome and gives the task up.
///
/// # Safety
/// The caller holds the task, and its outcome is stored.
#[inline]
unsafe fn finish(raw: Raw, refs: i64, note_end: impl Fn()) {
    // SAFETY: the caller holds the task (rule 3).
    unsafe { roster::leave(raw) };
    // The destructor of a detached task's output may hang, and is then to be found under that task.
    let is_claimed = raw.header().state.has_handle();
    if is_claimed {
        note_end();
    }
    match raw.header().state.complete(refs) {
        Complete::Published => {}
        // SAFETY: the waker is ours (rule 5), and `complete` lent us a reference to read it under.
        Complete::TakeJoiner => unsafe {
            let joiner = raw.header().joiner.with(|slot| (*slot).assume_init_read());
            let kind = raw.header().kind();
            raw.free_if(raw.header().state.release());
            if is_observed() { wake_observed(joiner, kind) } else { wake_contained(joiner) }
        },
        // SAFETY: with no handle, the outcome is ours (rule 4).
        Complete::Unclaimed => unsafe {
            if raw.outcome_needs_drop() {
                raw.drop_outcome();
            }
            if !is_claimed {
                note_end();
            }
            raw.free_if(raw.header().state.retire(refs));
        },
    }
}

#[cold]
fn wake_observed(joiner: Waker, kind: Kind) {
    waking_as(kind.wait(), || wake_contained(joiner));
}

impl Drop for Task {
    fn drop(&mut self) {
        Self(self.0).end(None, || {});
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("id", &self.id()).finish()
    }
}
