//! The state that a thread has one of, but that belongs to a stack: C++'s exceptions in flight, and
//! what the sanitizers know.

use std::ops::Range;
use std::ptr;

use super::sys::{Exceptions, OPTIONAL, Optional};

/// One fiber's share of that state.
#[derive(Default)]
pub(super) struct Saved {
    exceptions: Exceptions,
    /// Where AddressSanitizer keeps the fiber's locals, or ThreadSanitizer's name for the fiber. A
    /// program has at most one of the two.
    sanitizer: usize,
    is_announced: bool,
}

impl Saved {
    /// Calls `resume`, which runs on `stack` and gives `Some` once the fiber has ended.
    #[inline(always)]
    pub(super) fn around<R>(
        &mut self,
        stack: Range<usize>,
        resume: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        // SAFETY: the call has no precondition.
        let threads = OPTIONAL.exceptions.map(|get| unsafe { get() });
        // SAFETY: the pointer is to this thread's own state, and `resume` returns on this thread.
        let swap =
            |ours: &mut Exceptions| threads.map(|threads| unsafe { ptr::swap(threads, ours) });
        swap(&mut self.exceptions);
        let result = if OPTIONAL.asan_start.is_some() {
            self.under_asan(stack, resume)
        } else if OPTIONAL.tsan_switch.is_some() {
            self.under_tsan(resume)
        } else {
            resume()
        };
        swap(&mut self.exceptions);
        result
    }

    /// Both halves of each switch are announced from this side. None of the host's code runs between
    /// them and the switch itself.
    #[cold]
    fn under_asan<R>(
        &mut self,
        stack: Range<usize>,
        resume: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let Optional {
            asan_start: Some(start),
            asan_finish: Some(finish),
            asan_unpoison: Some(unpoison),
            lsan_register: Some(register),
            lsan_unregister: Some(unregister),
            ..
        } = OPTIONAL
        else {
            return resume();
        };
        let (mut our_locals, mut our_start, mut our_size) = (0, 0, 0);
        // SAFETY: each start is followed by its finish, with the bounds and locals of the stack entered.
        unsafe {
            // What only a waiting fiber points to is no leak.
            if !std::mem::replace(&mut self.is_announced, true) {
                register(stack.start, stack.len());
            }
            start(&mut our_locals, stack.start, stack.len());
            finish(self.sanitizer, &mut our_start, &mut our_size);
            let result = resume();
            // Null frees the fiber's locals.
            let locals = if result.is_some() { ptr::null_mut() } else { &raw mut self.sanitizer };
            start(locals, our_start, our_size);
            finish(our_locals, ptr::null_mut(), ptr::null_mut());
            if result.is_some() {
                unregister(stack.start, stack.len());
                unpoison(stack.start, stack.len());
            }
            result
        }
    }

    /// Each switch orders what came before it, as it does on the thread.
    #[cold]
    fn under_tsan<R>(&mut self, resume: impl FnOnce() -> Option<R>) -> Option<R> {
        let Optional {
            tsan_current: Some(current),
            tsan_create: Some(create),
            tsan_switch: Some(switch),
            tsan_destroy: Some(destroy),
            ..
        } = OPTIONAL
        else {
            return resume();
        };
        // SAFETY: the fiber's name is used from its creation until it is destroyed, by another.
        unsafe {
            if !std::mem::replace(&mut self.is_announced, true) {
                self.sanitizer = create(0);
            }
            let outer = current();
            switch(self.sanitizer, 0);
            let result = resume();
            switch(outer, 0);
            if result.is_some() {
                destroy(self.sanitizer);
            }
            result
        }
    }
}
