//! Waking

use std::ptr::{self, NonNull};
use std::task::{Context, Waker};

use crate::block;
use crate::boundary::quietly;
use crate::pointer::{Lent, Owned};

/// Names the task being polled. It is valid only during that poll, and on that thread.
#[doc(alias = "rt_context")]
pub struct TaskContext {
    waker: NonNull<Waker>,
    number: Option<u32>,
}

impl TaskContext {
    #[inline]
    pub(crate) fn lend<R>(cx: &Context<'_>, poll: impl FnOnce(*mut Self) -> R) -> R {
        poll(&mut Self { waker: cx.waker().into(), number: None })
    }

    #[inline]
    pub(crate) fn context(&self) -> Context<'_> {
        // SAFETY: only `lend` makes one, and it borrows the waker for as long as that lives.
        Context::from_waker(unsafe { self.waker.as_ref() })
    }

    /// Tells this poll from the task's last.
    pub(crate) fn poll_number(&mut self) -> u32 {
        *self.number.get_or_insert_with(rt_task::activity)
    }
}

/// Wakes one task, from anywhere.
#[doc(alias = "rt_waker")]
pub struct TaskWaker(Waker);

/// Asks for the task to be polled again after the others have had a turn. Then return `RT_PENDING`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_context_yield(mut cx: Lent<TaskContext>) {
    quietly(|| cx.get().map(|cx| cx.context().waker().wake_by_ref()));
}

/// Makes a waker for the task, which the caller frees. It stays valid after the task and the runtime
/// have ended. Returns NULL if `cx` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_context_waker(mut cx: Lent<TaskContext>) -> *mut TaskWaker {
    let waker = quietly(|| {
        let cx = cx.get()?.context();
        Ok(Some(block::create(|| TaskWaker(cx.waker().clone()))))
    });
    waker.map_or(ptr::null_mut(), NonNull::as_ptr)
}

/// Has the task polled again, and that poll sees all that this thread did before. It may be called
/// any number of times, does nothing once the task has ended, and never polls inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn rt_waker_wake(waker: Owned<TaskWaker>) {
    quietly(|| waker.get().map(|waker| waker.0.wake_by_ref()));
}

/// Frees a waker, without waking its task.
#[unsafe(no_mangle)]
pub extern "C" fn rt_waker_free(waker: Owned<TaskWaker>) {
    quietly(|| waker.free());
}
