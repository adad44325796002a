//! The state that a thread has one of, but that belongs to a stack: C++'s exceptions in flight, and
//! what the sanitizers know.

use std::ops::Range;
use std::{mem, ptr};

use super::stack::Bounds;
use super::sys::{Exceptions, OPTIONAL, Optional};
use crate::pointer::Opaque;
use crate::sanitizer::Side;

pub(super) type Coroutine = corosensei::Coroutine<(), (), Opaque, Bounds>;

/// One fiber's share of that state.
#[derive(Default)]
pub(super) struct Saved {
    exceptions: Exceptions,
    /// Where AddressSanitizer keeps the fiber's locals, or ThreadSanitizer's name for the fiber. A
    /// program has at most one of the two. `None` until the sanitizer has been told of the fiber.
    sanitizer: Option<usize>,
    side: Side,
}

impl Saved {
    /// Runs the fiber on `stack` until it suspends, or gives what it returned.
    #[inline(always)]
    pub(super) fn resume(&mut self, fiber: &mut Coroutine, stack: Range<usize>) -> Option<Opaque> {
        // SAFETY: the call has no precondition.
        let threads = OPTIONAL.exceptions.map(|get| unsafe { get() });
        let swap = |ours: &mut Exceptions| {
            // SAFETY: it is this thread's own state, and the fiber comes back to this thread.
            let threads = threads.map(|threads| unsafe { &mut *threads });
            // Both are nearly always empty, and a write would stall the next read.
            if let Some(threads) = threads.filter(|threads| *threads != ours) {
                mem::swap(threads, ours);
            }
        };
        swap(&mut self.exceptions);
        let result = if OPTIONAL.asan_start.is_some() {
            self.under_asan(fiber, stack)
        } else if OPTIONAL.tsan_switch.is_some() {
            self.under_tsan(fiber)
        } else {
            fiber.resume(()).as_return()
        };
        swap(&mut self.exceptions);
        result
    }

    /// Both halves of each switch are announced from this side. None of the host's code runs between
    /// them and the switch itself.
    #[cold]
    fn under_asan(&mut self, fiber: &mut Coroutine, stack: Range<usize>) -> Option<Opaque> {
        let Optional {
            asan_start: Some(start),
            asan_finish: Some(finish),
            asan_unpoison: Some(unpoison),
            lsan_register: Some(register),
            lsan_unregister: Some(unregister),
            ..
        } = OPTIONAL
        else {
            return fiber.resume(()).as_return();
        };
        let (mut our_locals, mut our_start, mut our_size) = (0, 0, 0);
        // SAFETY: each start is followed by its finish, with the bounds and locals of the stack entered.
        unsafe {
            // What only a waiting fiber points to is no leak.
            if self.sanitizer.is_none() {
                register(stack.start, stack.len());
            }
            let locals = self.sanitizer.get_or_insert(0);
            start(&mut our_locals, stack.start, stack.len());
            finish(*locals, &mut our_start, &mut our_size);
            let result = fiber.resume(()).as_return();
            // Null frees the fiber's locals.
            let locals = if result.is_some() { ptr::null_mut() } else { ptr::from_mut(locals) };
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
    fn under_tsan(&mut self, fiber: &mut Coroutine) -> Option<Opaque> {
        let Optional {
            tsan_current: Some(current),
            tsan_create: Some(create),
            tsan_switch: Some(switch),
            tsan_destroy: Some(destroy),
            ..
        } = OPTIONAL
        else {
            return fiber.resume(()).as_return();
        };
        // SAFETY: the fiber's name is used from its creation until it is destroyed, by another.
        unsafe {
            let (outer, name) = (current(), *self.sanitizer.get_or_insert_with(|| create(0)));
            let result = self.side.resume(|| {
                switch(name, 0);
                let result = fiber.resume(()).as_return();
                switch(outer, 0);
                result
            });
            if result.is_some() {
                destroy(name);
            }
            result
        }
    }
}
