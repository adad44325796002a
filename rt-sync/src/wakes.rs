//! How every primitive wakes: after its lock is released, and whatever the wakers do.
//!
//! Another executor's waker may run any code. It may panic, which must not cost the others their
//! wake-up. It may also poll or drop its task on the spot, which wakes the next task, and so on
//! down a chain of any length.
#![forbid(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::{self, AssertUnwindSafe};
use std::task::Waker;
use std::thread;

use rt_task::budget::{Wait, is_observed, waking_as};
use rt_task::{contain, is_task_waker};

/// Enough that waking a usual number of waiters never makes the vector grow, and small enough to
/// allocate quickly.
const FIRST_CAPACITY: usize = 32;

/// A wake inside this many others is deferred until the innermost of them returns. More would need
/// more stack; fewer would be noticed sooner by a waker that waits for the effect of its own wakes.
const MAX_DEPTH: u32 = 64;

// Neither has a destructor, so both work while the thread ends.
rt_task::loom::thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static DEFERRED: Cell<ManuallyDrop<Vec<Waker>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

/// Implemented by the type of a waiter's request, to tell dumps and traces what kind of wait it is.
/// It is a constant because a field would slow every wait and wake by a tenth.
pub(crate) trait WaitKind {
    const WAIT: Wait = Wait::Channel;
}

/// The request of one who waits for a signal.
impl WaitKind for () {}
/// The request of one who waits for a message or a version, by its number.
impl WaitKind for u64 {}

/// Wakes its wakers, in order, when it is dropped. They are those of waiters with requests `C`.
pub(crate) struct Wakes<C: WaitKind = ()> {
    kind: PhantomData<fn() -> C>,
    /// Most operations serve one waiter, which then needs no allocation.
    first: Option<Waker>,
    rest: Option<Vec<Waker>>,
}

impl<C: WaitKind> Default for Wakes<C> {
    #[inline(always)]
    fn default() -> Self {
        Self { kind: PhantomData, first: None, rest: None }
    }
}

impl<C: WaitKind> Wakes<C> {
    #[inline]
    pub(crate) fn push(&mut self, waker: Waker) {
        match self.first {
            None => self.first = Some(waker),
            Some(_) => self.push_further(waker),
        }
    }

    #[inline(never)]
    fn push_further(&mut self, waker: Waker) {
        self.rest.get_or_insert_with(|| Vec::with_capacity(FIRST_CAPACITY)).push(waker);
    }

    /// Takes over the wakers of `other`.
    pub(crate) fn append(&mut self, other: &mut Self) {
        let rest = other.rest.take().into_iter().flatten();
        other.first.take().into_iter().chain(rest).for_each(|waker| self.push(waker));
    }
}

impl<C: WaitKind> Drop for Wakes<C> {
    #[inline]
    fn drop(&mut self) {
        match (self.first.take(), self.rest.take()) {
            (None, none) => mem::forget(none),
            (Some(only), None) => wake(only, C::WAIT),
            (Some(first), Some(rest)) => wake_each(first, rest, C::WAIT),
        }
    }
}

#[inline]
pub(crate) fn wake(waker: Waker, wait: Wait) {
    if is_task_waker(&waker) && !is_observed() { waker.wake() } else { wake_one(waker, wait) }
}

#[inline(never)]
fn wake_one(waker: Waker, wait: Wait) {
    waking_as(wait, || if is_task_waker(&waker) { waker.wake() } else { wake_nested([waker]) });
}

#[inline(never)]
fn wake_each(first: Waker, rest: Vec<Waker>, wait: Wait) {
    waking_as(wait, || wake_nested([first].into_iter().chain(rest)));
}

/// The first panic is held back until the end. If the thread is unwinding already, it has nobody to
/// go to, and would abort the process.
#[inline(always)]
fn wake_nested(wakers: impl IntoIterator<Item = Waker>) {
    let outer = DEPTH.with(Cell::get);
    if outer == MAX_DEPTH {
        return defer(wakers);
    }
    DEPTH.with(|depth| depth.set(outer + 1));
    let mut panic = None;
    wakers.into_iter().for_each(|waker| try_wake(waker, &mut panic));
    if outer + 1 == MAX_DEPTH {
        wake_deferred(&mut panic);
    }
    DEPTH.with(|depth| depth.set(outer));
    match panic {
        Some(payload) if thread::panicking() => discard(payload),
        Some(payload) => panic::resume_unwind(payload),
        None => {}
    }
}

type Payload = Box<dyn Any + Send>;

#[inline(always)]
fn try_wake(waker: Waker, panic: &mut Option<Payload>) {
    let mut note = |outcome| match outcome {
        Err(payload) if panic.is_some() => discard(payload),
        Err(payload) => *panic = Some(payload),
        Ok(()) => {}
    };
    if is_task_waker(&waker) {
        return note(panic::catch_unwind(AssertUnwindSafe(|| waker.wake())));
    }
    // A panic in `wake` would drop the waker as it unwinds, and a second one there would abort.
    note(panic::catch_unwind(AssertUnwindSafe(|| waker.wake_by_ref())));
    note(panic::catch_unwind(AssertUnwindSafe(|| drop(waker))));
}

#[cold]
fn discard(payload: Payload) {
    contain(|| drop(payload));
}

#[cold]
fn defer(wakers: impl IntoIterator<Item = Waker>) {
    let mut all = DEFERRED.with(Cell::take);
    all.extend(wakers);
    DEFERRED.with(|deferred| deferred.set(all));
}

#[cold]
fn wake_deferred(panic: &mut Option<Payload>) {
    while let wakers = ManuallyDrop::into_inner(DEFERRED.with(Cell::take))
        && !wakers.is_empty()
    {
        wakers.into_iter().for_each(|waker| try_wake(waker, panic));
    }
}
