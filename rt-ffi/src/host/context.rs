//! What an `rt_context` points to.

use std::ptr::NonNull;
use std::task::{Context, Waker};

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

    /// A number that differs from that of the task's previous poll.
    pub(crate) fn poll_number(&mut self) -> u32 {
        *self.number.get_or_insert_with(rt_task::activity)
    }
}
