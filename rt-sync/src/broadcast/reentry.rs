//! The messages that this thread is in the middle of cloning.
//!
//! A `clone` that receives its own message finds the slot locked further up its own stack. It may
//! share that borrow of the message, which never leaves the thread.

use std::cell::Cell;
use std::ptr;

use super::slot::LogSlot;

/// One call of [`while_cloning`].
struct ActiveClone {
    slot: *const (),
    message: *const (),
    outer: *const ActiveClone,
}

rt_task::loom::thread_local! {
    /// Null, or the head of a list of values on this thread's stack, linked through `outer`.
    static INNERMOST: Cell<*const ActiveClone> = const { Cell::new(ptr::null()) };
}

/// Runs `run`, during which [`with_message`] finds `message` for `slot`.
#[inline(always)]
pub(super) fn while_cloning<T, R>(slot: &LogSlot<T>, message: &T, run: impl FnOnce() -> R) -> R {
    struct Restore(*const ActiveClone);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            INNERMOST.with(|innermost| innermost.set(self.0));
        }
    }
    let (slot, message) = (ptr::from_ref(slot).cast(), ptr::from_ref(message).cast());
    let active = ActiveClone { slot, message, outer: INNERMOST.with(Cell::get) };
    let _restore = Restore(INNERMOST.with(|innermost| innermost.replace(&active)));
    run()
}

/// Shows `run` the message of `slot`, if this thread is in the middle of cloning it.
pub(super) fn with_message<T, R>(slot: &LogSlot<T>, run: impl FnOnce(&T) -> R) -> Option<R> {
    let mut next = INNERMOST.with(Cell::get);
    // SAFETY: an entry is unlinked before its `while_cloning` ends, and that call encloses this
    // one.
    while let Some(active) = unsafe { next.as_ref() } {
        if ptr::addr_eq(active.slot, slot) {
            // SAFETY: that call still borrows the message and the slot. No slot lies inside
            // another, so it is this slot, which is invariant in `T`.
            return Some(run(unsafe { &*active.message.cast::<T>() }));
        }
        next = active.outer;
    }
    None
}
