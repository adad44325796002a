//! Waking

use std::ptr::{self, NonNull};
use std::task::Waker;

use crate::boundary::entry::call_or_default;
use crate::boundary::pointer::{InOut, Owned};
use crate::host::context::TaskContext;
use crate::memory::block;

/// Wakes one task, from anywhere.
#[doc(alias = "rt_waker")]
pub struct TaskWaker(Waker);

/// Asks for the task to be polled again after the others have had a turn. Then return `RT_PENDING`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_context_yield(mut cx: InOut<TaskContext>) {
    call_or_default(|| cx.get().map(|cx| cx.context().waker().wake_by_ref()));
}

/// Makes a waker for the task, which the caller frees. It stays valid after the task and the runtime
/// have ended. Returns NULL if `cx` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_context_waker(mut cx: InOut<TaskContext>) -> *mut TaskWaker {
    let waker = call_or_default(|| {
        let cx = cx.get()?.context();
        Ok(Some(block::create(|| TaskWaker(cx.waker().clone()))))
    });
    waker.map_or(ptr::null_mut(), NonNull::as_ptr)
}

/// Has the task polled again, and that poll sees all that this thread did before. It may be called
/// any number of times, does nothing once the task has ended, and never polls inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn rt_waker_wake(waker: Owned<TaskWaker>) {
    call_or_default(|| waker.get().map(|waker| waker.0.wake_by_ref()));
}

/// Frees a waker, without waking its task.
#[unsafe(no_mangle)]
pub extern "C" fn rt_waker_free(waker: Owned<TaskWaker>) {
    call_or_default(|| waker.free());
}
