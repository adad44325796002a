//! A task's `Waker`: a counted pointer to its cell, with one vtable for all tasks.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::cell::Raw;
use super::state::{Wake, bounded};
use crate::base::contained::contain;
use crate::poll::poll_state::{self, PollState, Woken};

static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, drop);

/// A waker that owns no reference.
///
/// # Safety
/// The cell must outlive it.
#[inline]
pub(crate) unsafe fn borrowed(raw: Raw) -> ManuallyDrop<Waker> {
    // SAFETY: the functions below keep `RawWaker`'s contract for a pointer to a live cell.
    ManuallyDrop::new(unsafe { Waker::new(raw.0.as_ptr().cast(), &VTABLE) })
}

/// Whether `waker` is a task's. Waking one only hands the task to its scheduler.
#[inline]
pub fn is_task_waker(waker: &Waker) -> bool {
    std::ptr::eq(waker.vtable(), &VTABLE)
}

/// Wakes `waker` and drops it, and contains a panic in either.
#[inline]
pub fn wake_contained(waker: Waker) {
    if is_task_waker(&waker) { contain(|| waker.wake()) } else { wake_foreign(waker) }
}

/// A panic in `Waker::wake` would drop the waker as it unwinds.
#[inline(never)]
fn wake_foreign(waker: Waker) {
    contain(|| waker.wake_by_ref());
    contain(|| std::mem::drop(waker));
}

/// Does what a waking transition asks for.
///
/// # Safety
/// `wake` came from the caller's transition of this cell.
#[inline]
pub(crate) unsafe fn follow(raw: Raw, wake: Wake) {
    // SAFETY: the transition gave the caller the task, or told it whether to free the cell.
    unsafe {
        match wake {
            Wake::Claimed => raw.schedule(),
            Wake::Done(fate) => raw.free_if(fate),
        }
    }
}

/// Applies `record` to the poll state if `data` is the task that this thread is polling, and otherwise
/// returns the task, for an atomic transition.
///
/// # Safety
/// Here and below, `data` comes from a live waker with our vtable.
#[inline(always)]
unsafe fn unless_polling(
    data: *const (),
    op: &'static str,
    record: impl FnOnce(&PollState),
) -> Option<Raw> {
    // SAFETY: such a waker points at a cell.
    let raw = Raw(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) });
    raw.header().span.note_waker(op);
    poll_state::with(|state| {
        if !state.is_polling(raw.0.cast()) {
            return Some(raw);
        }
        record(state);
        None
    })
}

unsafe fn clone(data: *const ()) -> RawWaker {
    let record = |state: &PollState| state.refs.update(|n| bounded(n + 1));
    // SAFETY: the caller's promise.
    if let Some(raw) = unsafe { unless_polling(data, "waker.clone", record) } {
        raw.header().state.retain(1);
    }
    RawWaker::new(data, &VTABLE)
}

unsafe fn wake(data: *const ()) {
    let record = |state: &PollState| {
        state.woken.set(Woken::ToYield);
        state.refs.update(|n| n - 1);
    };
    // SAFETY: the caller's promise; the waker's reference is given up exactly once.
    unsafe {
        if let Some(raw) = unless_polling(data, "waker.wake", record) {
            follow(raw, raw.header().state.wake_and_release());
        }
    }
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(raw) =
            unless_polling(data, "waker.wake_by_ref", |state| state.woken.set(Woken::ToYield))
        {
            follow(raw, raw.header().state.wake_by_ref());
        }
    }
}

unsafe fn drop(data: *const ()) {
    // SAFETY: the caller's promise; the waker's reference is given up exactly once.
    unsafe {
        if let Some(raw) = unless_polling(data, "waker.drop", |state| state.refs.update(|n| n - 1))
        {
            raw.free_if(raw.header().state.release());
        }
    }
}
