//! The task's one allocation, and who may touch each part of it.
//!
//! 1. The cell stays allocated until it is `COMPLETE` with no references. Holding the
//!    [`Task`], a waker or a handle therefore keeps it alive, as does finding it in a roster, under
//!    the roster's lock.
//! 2. At most one `Task` exists for a cell. Until `COMPLETE`, only its holder touches `stage`,
//!    `outcome`, `scheduler`, `streak` and `roster`.
//! 3. The holder drops the future and the scheduler, stores the outcome, and leaves the roster,
//!    all before it sets `COMPLETE`.
//! 4. After `COMPLETE` the `JoinHandle` alone touches `stage` and `outcome`. If the handle went
//!    first, the holder drops the outcome before it sets `COMPLETE`. So the last reference frees
//!    plain memory, and a future or output that is not `Send` never meets a foreign thread.
//! 5. While `JOINER` is clear, the handle owns `joiner`. While it is set, nobody writes `joiner`,
//!    and the waker in it goes to whoever comes first: the handle clearing `JOINER`, or the holder
//!    setting `COMPLETE`.
//! 6. `links` belongs to the roster's lock while the task is listed, and then follows `outcome`.

use std::alloc::Layout;
use std::mem::{self, ManuallyDrop, MaybeUninit, offset_of};
use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};
use std::task::{Context, Poll, Waker};

use super::state::{Fate, State};
use super::unwind::is_cancellation;
use super::{JoinError, Schedule, Task, current, panics, roster};
use crate::base::cache;
use crate::base::contained::{Panic, contain};
use crate::base::list::{Links, Node};
use crate::info::{Class, Id, Label, SpawnSite, TaskInfo, Wait, Waits};
use crate::loom::UnsafeCell;
use crate::poll::poll_state;
use crate::spans::TaskSpan;

/// What `stage` holds once the future is gone.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// Nothing: the future is still there, or the outcome was taken.
    None,
    Output,
    Panicked,
    Cancelled,
}

pub(crate) struct Header {
    pub(crate) state: State,
    vtable: &'static Vtable,
    pub(crate) roster: UnsafeCell<Option<NonNull<roster::OwnedTasks>>>,
    outcome: UnsafeCell<Outcome>,
    kind: AtomicU8,
    /// Only the holder writes it.
    class: AtomicU8,
    pub(crate) streak: UnsafeCell<Streak>,
    /// The roster's clock when the task first waited. It belongs to the roster's lock.
    pub(crate) since: UnsafeCell<u32>,
    /// For reports, and written only by the holder: the roster's clock when the task last began to
    /// wait, what for, and its label.
    suspended_at: AtomicU32,
    waits: AtomicU16,
    label: AtomicU16,
    pub(crate) joiner: UnsafeCell<MaybeUninit<Waker>>,
    pub(crate) id: Id,
    site: SpawnSite,
    links: Links<Header>,
    pub(crate) span: TaskSpan,
}

/// What a task's polls have done since the last that waited.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Streak {
    None,
    Yielded,
    /// Some poll has spent its budget, so the next are [rationed](crate::budget).
    SpentBudget,
    /// The last to do so was trying to catch up with a backlog.
    Behind,
    /// It [stopped for an event](crate::budget::wake_as_event), and so did not yield.
    Ongoing,
}

/// What a cell is used for. It affects only how the cell is reported.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Task,
    Job,
    StandIn,
}

impl Kind {
    /// What its joiner waits for.
    #[inline]
    pub(crate) fn wait(self) -> Wait {
        if self == Self::Job { Wait::Blocking } else { Wait::Join }
    }
}

impl Header {
    #[inline]
    pub(crate) fn origin(&self) -> usize {
        self.site.addr() ^ std::ptr::from_ref(self.vtable).addr() << 8
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        match self.kind.load(Relaxed) {
            0 => Kind::Task,
            1 => Kind::Job,
            _ => Kind::StandIn,
        }
    }

    #[inline]
    pub(crate) fn set_kind(&self, kind: Kind) {
        self.kind.store(kind as u8, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn class(&self) -> Class {
        Class(self.class.load(Relaxed))
    }

    #[inline]
    pub(crate) fn mark_pinned(&self) {
        self.class.store(self.class().with_pinned(true).0, Relaxed);
    }

    #[inline]
    pub(crate) fn note_wait(&self, waits: Waits, now: u32) {
        self.waits.store(waits.0, Relaxed);
        self.suspended_at.store(now, Relaxed);
    }

    pub(crate) fn last_wait(&self) -> (Waits, u32) {
        (Waits(self.waits.load(Relaxed)), self.suspended_at.load(Relaxed))
    }

    pub(crate) fn future_type(&self) -> &'static str {
        (self.vtable.future_type)()
    }

    #[inline]
    pub(crate) fn label(&self) -> Option<Label> {
        NonZeroU16::new(self.label.load(Relaxed)).map(Label)
    }

    #[inline]
    pub(crate) fn set_label(&self, label: Option<Label>) {
        self.label.store(label.map_or(0, |label| label.0.get()), Relaxed);
    }

    #[inline]
    pub(crate) fn info(&self) -> TaskInfo {
        TaskInfo { id: self.id, site: self.site, priority: self.class().priority() }
    }
}

// The poll state keeps a flag in the lowest bit of a pointer to it.
const _: () = assert!(align_of::<Header>() > 1);

impl Node for Header {
    #[inline]
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

#[repr(C)]
struct Cell<F: Future, S> {
    header: Header,
    scheduler: ManuallyDrop<S>,
    stage: Stage<F>,
}

#[repr(C)]
union Stage<F: Future> {
    future: ManuallyDrop<F>,
    output: ManuallyDrop<F::Output>,
    panic: ManuallyDrop<Panic>,
}

/// The little that depends on the future's type. Everything else is compiled once.
struct Vtable {
    poll: unsafe fn(Raw, &Waker) -> Poll<()>,
    end: unsafe fn(Raw, Option<Panic>),
    schedule: unsafe fn(Raw),
    drop_output: Option<unsafe fn(*mut u8)>,
    stage_offset: usize,
    layout: Layout,
    future_type: fn() -> &'static str,
}

/// Lets an unwind drop a future that panicked. Its destructors then see `thread::panicking()`, by
/// which guards poison their locks and hold back assertions.
struct OnDrop<D: FnMut()>(D);

impl<D: FnMut()> Drop for OnDrop<D> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl<F: Future, S: Schedule> Cell<F, S> {
    const VTABLE: Vtable = Vtable {
        poll: Self::poll,
        end: Self::end,
        schedule: Self::schedule,
        drop_output: if mem::needs_drop::<F::Output>() { Some(Self::drop_output) } else { None },
        stage_offset: offset_of!(Self, stage),
        layout: Layout::new::<Self>(),
        future_type: std::any::type_name::<F>,
    };

    /// # Safety
    /// Here and below: `raw` is a cell of this type, its future is there, and the caller holds it.
    unsafe fn poll(raw: Raw, waker: &Waker) -> Poll<()> {
        let cell = raw.0.as_ptr().cast::<Self>();
        let poll = || {
            let unwinding = OnDrop(|| {
                // SAFETY: the caller's promise; the poll's borrow of the future is over.
                let second = unsafe { Self::drop_future(raw) };
                contain(|| drop(second));
            });
            // SAFETY: rule 2; the future is dropped where it lies, so it is pinned.
            let future = unsafe { Pin::new_unchecked(&mut *(&raw mut (*cell).stage).cast::<F>()) };
            let _span = raw.header().span.enter();
            let poll = future.poll(&mut Context::from_waker(waker));
            mem::forget(unwinding);
            poll
        };
        match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => return Poll::Pending,
            // SAFETY: the caller's promise; `stage` is empty after `drop_future`.
            Ok(Poll::Ready(output)) => unsafe {
                match Self::drop_future(raw) {
                    Ok(()) => raw.store(Outcome::Output, output),
                    Err(panic) => {
                        contain(|| drop(output));
                        raw.store(Outcome::Panicked, panic);
                    }
                }
            },
            // SAFETY: the caller's promise; the unwind has emptied `stage`.
            Err(panic) => unsafe { raw.store(Outcome::Panicked, panic) },
        }
        Poll::Ready(())
    }

    /// Ends the task with no output: as panicked if there is a `cause`, or else as cancelled.
    unsafe fn end(raw: Raw, cause: Option<Panic>) {
        // SAFETY: the caller's promise; `stage` is empty after `drop_future`.
        unsafe {
            match (cause, Self::drop_future(raw)) {
                (None, Ok(())) => raw.store(Outcome::Cancelled, ()),
                (None, Err(panic)) => raw.store(Outcome::Panicked, panic),
                (Some(panic), second) => {
                    contain(|| drop(second));
                    raw.store(Outcome::Panicked, panic);
                }
            }
        }
    }

    #[inline]
    unsafe fn drop_future(raw: Raw) -> Result<(), Panic> {
        let cell = raw.0.as_ptr().cast::<Self>();
        let _span = raw.header().span.enter_last();
        // SAFETY: rules 2 and 3: neither part is used again.
        catch_unwind(AssertUnwindSafe(|| unsafe {
            let _scheduler = ManuallyDrop::take(&mut (*cell).scheduler);
            ptr::drop_in_place((&raw mut (*cell).stage).cast::<F>());
        }))
    }

    unsafe fn schedule(raw: Raw) {
        // SAFETY: rule 2. Once the task is queued another thread may run and free it, so the call
        // is made on a copy of the scheduler.
        let scheduler = S::clone(unsafe { &(*raw.0.as_ptr().cast::<Self>()).scheduler });
        scheduler.schedule(Task(raw));
    }

    /// # Safety
    /// `stage` holds an output that the caller owns.
    unsafe fn drop_output(stage: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { ptr::drop_in_place(stage.cast::<F::Output>()) }
    }
}

/// A pointer to a cell. Whoever stores one must have a claim on the cell (rule 1).
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Raw(pub(crate) NonNull<Header>);

impl Raw {
    /// A new cell, which the caller holds, and which counts one `JoinHandle`.
    #[inline]
    #[track_caller]
    pub(crate) fn allocate<F: Future, S: Schedule>(future: F, scheduler: S) -> Self {
        // Nothing here unwinds. Saying so lets the compiler build the future in place.
        let future = ManuallyDrop::new(future);
        let vtable = &Cell::<F, S>::VTABLE;
        let cell = cache::allocate(vtable.layout).cast::<Cell<F, S>>();
        poll_state::note_activity(1);
        let header = Header {
            state: State::new(),
            vtable,
            roster: UnsafeCell::new(None),
            outcome: UnsafeCell::new(Outcome::None),
            kind: AtomicU8::new(Kind::Task as u8),
            class: AtomicU8::new(current::inherited_class().0),
            streak: UnsafeCell::new(Streak::None),
            since: UnsafeCell::new(0),
            suspended_at: AtomicU32::new(0),
            waits: AtomicU16::new(0),
            label: AtomicU16::new(0),
            joiner: UnsafeCell::new(MaybeUninit::uninit()),
            id: Id::next(),
            site: current::spawn_site(),
            links: Links::new(),
            span: TaskSpan::new(),
        };
        // SAFETY: the memory is fresh and fits a `Cell<F, S>`.
        unsafe {
            let cell = cell.as_ptr();
            (&raw mut (*cell).header).write(header);
            (&raw mut (*cell).scheduler).write(ManuallyDrop::new(scheduler));
            (&raw mut (*cell).stage).cast::<ManuallyDrop<F>>().write(future);
        }
        Self(cell.cast())
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: rule 1, which binds whoever stores a `Raw`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn stage(self) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(self.header().vtable.stage_offset)
    }

    /// # Safety
    /// The caller holds the task, `stage` is empty, and `value` has the type that `outcome` implies.
    #[inline]
    unsafe fn store<T>(self, outcome: Outcome, value: T) {
        // SAFETY: rule 2 and the caller's promise.
        unsafe {
            self.stage().cast::<T>().write(value);
            self.header().outcome.with_mut(|slot| *slot = outcome);
            if outcome == Outcome::Panicked {
                panics::note(self.header().info(), &*self.stage().cast::<Panic>());
            }
        }
    }

    /// Polls the future. `Ready` means that an outcome has replaced it.
    ///
    /// # Safety
    /// The caller holds the task, and the future is there.
    #[inline]
    pub(crate) unsafe fn poll(self, waker: &Waker) -> Poll<()> {
        // Shows loom the access to `stage`, which it cannot see.
        self.header().outcome.with_mut(|_| ());
        // SAFETY: the caller's promise.
        unsafe { (self.header().vtable.poll)(self, waker) }
    }

    /// Drops the future, and stores `cause` or a cancellation.
    ///
    /// # Safety
    /// As for `poll`.
    pub(crate) unsafe fn end(self, cause: Option<Panic>) {
        // SAFETY: the caller's promise.
        unsafe { (self.header().vtable.end)(self, cause) }
    }

    /// # Safety
    /// The caller has just claimed the task, and gives it up.
    #[inline]
    pub(crate) unsafe fn schedule(self) {
        // SAFETY: the caller's promise.
        unsafe { (self.header().vtable.schedule)(self) }
    }

    /// The outcome, unless it was taken before.
    ///
    /// # Safety
    /// The caller owns the outcome (rule 4), and `T` is the future's output.
    #[inline]
    pub(crate) unsafe fn take_outcome<T>(self) -> Option<Result<T, JoinError>> {
        let header = self.header();
        // SAFETY: the caller's promise; `outcome` says what `stage` holds.
        unsafe {
            match header.outcome.with_mut(|slot| slot.replace(Outcome::None)) {
                Outcome::Output => Some(Ok(self.stage().cast::<T>().read())),
                Outcome::Cancelled => Some(Err(JoinError::new(header.id, None))),
                Outcome::Panicked => {
                    let panic = Some(self.stage().cast::<Panic>().read());
                    Some(Err(JoinError::new(header.id, panic.filter(|it| !is_cancellation(it)))))
                }
                Outcome::None => None,
            }
        }
    }

    /// Whether the outcome has a destructor to run.
    ///
    /// # Safety
    /// The caller owns the outcome (rule 4).
    #[inline]
    pub(crate) unsafe fn outcome_needs_drop(self) -> bool {
        // SAFETY: the caller's promise.
        match self.header().outcome.with(|slot| unsafe { *slot }) {
            Outcome::None | Outcome::Cancelled => false,
            Outcome::Output => self.header().vtable.drop_output.is_some(),
            Outcome::Panicked => true,
        }
    }

    /// Drops an outcome that nobody will take, containing any panic.
    ///
    /// # Safety
    /// The caller owns the outcome (rule 4).
    pub(crate) unsafe fn drop_outcome(self) {
        let header = self.header();
        // SAFETY: the caller's promise; `outcome` says what `stage` holds.
        let run = || unsafe {
            match (header.outcome.with_mut(|s| s.replace(Outcome::None)), header.vtable.drop_output)
            {
                (Outcome::Output, Some(drop_output)) => drop_output(self.stage()),
                (Outcome::Panicked, _) => self.stage().cast::<Panic>().drop_in_place(),
                _ => {}
            }
        };
        poll_state::on_behalf_of(self.0.cast(), || contain(run));
    }

    /// # Safety
    /// `fate` came from the caller's transition of this cell, which it does not touch again.
    #[inline]
    pub(crate) unsafe fn free_if(self, fate: Fate) {
        if fate == Fate::Free {
            let layout = self.header().vtable.layout;
            // SAFETY: nobody else has a claim, and by rule 4 only the header is left.
            unsafe {
                self.0.drop_in_place();
                cache::free(self.0.cast(), layout);
            }
        }
    }
}
