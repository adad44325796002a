//! Cancelling a task or a job from inside a call that cannot fail, by unwinding its stack.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::current::try_id;
use crate::base::contained::Panic;

struct Cancellation;

pub(crate) fn is_cancellation(payload: &Panic) -> bool {
    payload.is::<Cancellation>()
}

/// Ends the task or job that is running on this thread, whose handle then says that it was
/// cancelled. No panic hook is called.
///
/// It returns only where unwinding could abort the process: outside any task, in a destructor that
/// runs for another panic, or under `panic = "abort"`.
#[cold]
pub fn cancel_current() {
    if cfg!(panic = "unwind") && try_id().is_some() && !std::thread::panicking() {
        resume_unwind(Box::new(Cancellation));
    }
}

/// Gives `None` if `run` calls [`cancel_current`]. It is for callers that can report a failure.
#[inline]
pub fn catch_cancellation<R>(run: impl FnOnce() -> R) -> Option<R> {
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(result) => Some(result),
        Err(payload) if is_cancellation(&payload) => None,
        Err(payload) => resume_unwind(payload),
    }
}
