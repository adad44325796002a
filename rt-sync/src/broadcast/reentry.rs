//! The messages that this thread is in the middle of cloning.
//!
//! A `clone` that receives its own message finds the slot locked further up its own stack. It may
//! share that borrow of the message, which never leaves the thread.

use std::cell::Cell;
use std::ptr;

use super::slot::Slot;

/// One call of [`lend`].
struct Loan {
    slot: *const (),
    message: *const (),
    outer: *const Loan,
}

rt_task::loom::thread_local! {
    /// Null, or a loan on this thread's stack. So is each loan's `outer`.
    static INNERMOST: Cell<*const Loan> = const { Cell::new(ptr::null()) };
}

/// Runs `run`, during which [`with_lent`] finds `message` for `slot`.
#[inline(always)]
pub(super) fn lend<T, R>(slot: &Slot<T>, message: &T, run: impl FnOnce() -> R) -> R {
    struct Restore(*const Loan);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            INNERMOST.with(|innermost| innermost.set(self.0));
        }
    }
    let (slot, message) = (ptr::from_ref(slot).cast(), ptr::from_ref(message).cast());
    let loan = Loan { slot, message, outer: INNERMOST.with(Cell::get) };
    let _restore = Restore(INNERMOST.with(|innermost| innermost.replace(&loan)));
    run()
}

/// Shows `run` the message of `slot`, if this thread is lending it.
pub(super) fn with_lent<T, R>(slot: &Slot<T>, run: impl FnOnce(&T) -> R) -> Option<R> {
    let mut next = INNERMOST.with(Cell::get);
    // SAFETY: a loan is unlinked before its `lend` ends, and that call encloses this one.
    while let Some(loan) = unsafe { next.as_ref() } {
        if ptr::addr_eq(loan.slot, slot) {
            // SAFETY: that call still borrows the message and the slot. No slot lies inside another,
            // so it is this slot, which is invariant in `T`.
            return Some(run(unsafe { &*loan.message.cast::<T>() }));
        }
        next = loan.outer;
    }
    None
}
