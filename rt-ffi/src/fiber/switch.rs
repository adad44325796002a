//! The state that a thread has one of, but that belongs to a stack: C++'s exceptions in flight, and
//! what the sanitizers know.

use std::ffi::c_uint;
use std::ops::Range;
use std::{mem, ptr};

use super::stack::Bounds;
use super::sys::{self, Exceptions};
use crate::boundary::pointer::Opaque;
use crate::boundary::sanitizer::TsanSide;

pub(super) type Coroutine = corosensei::Coroutine<(), (), Opaque, Bounds>;

// The host has these only if it uses a sanitizer.
rt_task::weak_functions! {
    static ASAN_START: unsafe extern "C" fn(*mut usize, usize, usize) = __sanitizer_start_switch_fiber;
    static ASAN_FINISH: unsafe extern "C" fn(usize, *mut usize, *mut usize) = __sanitizer_finish_switch_fiber;
    static ASAN_UNPOISON: unsafe extern "C" fn(usize, usize) = __asan_unpoison_memory_region;
    static LSAN_REGISTER: unsafe extern "C" fn(usize, usize) = __lsan_register_root_region;
    static LSAN_UNREGISTER: unsafe extern "C" fn(usize, usize) = __lsan_unregister_root_region;
    static TSAN_CURRENT: unsafe extern "C" fn() -> usize = __tsan_get_current_fiber;
    static TSAN_CREATE: unsafe extern "C" fn(c_uint) -> usize = __tsan_create_fiber;
    static TSAN_SWITCH: unsafe extern "C" fn(usize, c_uint) = __tsan_switch_to_fiber;
    static TSAN_DESTROY: unsafe extern "C" fn(usize) = __tsan_destroy_fiber;
}

/// One fiber's copy of that state.
#[derive(Default)]
pub(super) struct SavedState {
    exceptions: Exceptions,
    /// Where AddressSanitizer keeps the fiber's locals, or ThreadSanitizer's name for the fiber. A
    /// program has at most one of the two. `None` until the sanitizer has been told of the fiber.
    sanitizer: Option<usize>,
    side: TsanSide,
}

impl SavedState {
    /// Runs the fiber on `stack` until it suspends, or gives what it returned.
    #[inline(always)]
    pub(super) fn resume(&mut self, fiber: &mut Coroutine, stack: Range<usize>) -> Option<Opaque> {
        // SAFETY: the call has no precondition.
        let threads = sys::find_exceptions().map(|get| unsafe { get() });
        let swap = |ours: &mut Exceptions| {
            // SAFETY: it is this thread's own state, and the fiber comes back to this thread.
            let threads = threads.map(|threads| unsafe { &mut *threads });
            // Both are nearly always empty, and a write would stall the next read.
            if let Some(threads) = threads.filter(|threads| *threads != ours) {
                mem::swap(threads, ours);
            }
        };
        swap(&mut self.exceptions);
        let result = if ASAN_START.is_some() {
            self.under_asan(fiber, stack)
        } else if TSAN_SWITCH.is_some() {
            self.under_tsan(fiber)
        } else {
            fiber.resume(()).as_return()
        };
        swap(&mut self.exceptions);
        result
    }

    /// AddressSanitizer expects a call before each switch of stacks and one after it. Both are made
    /// here, on the task's stack: none of the host's code runs between them and the switch itself.
    #[cold]
    fn under_asan(&mut self, fiber: &mut Coroutine, stack: Range<usize>) -> Option<Opaque> {
        let (Some(start), Some(finish), Some(unpoison), Some(register), Some(unregister)) =
            (ASAN_START, ASAN_FINISH, ASAN_UNPOISON, LSAN_REGISTER, LSAN_UNREGISTER)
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

    /// ThreadSanitizer takes each fiber for a thread, and each switch for synchronisation between
    /// the two.
    #[cold]
    fn under_tsan(&mut self, fiber: &mut Coroutine) -> Option<Opaque> {
        let (Some(current), Some(create), Some(switch), Some(destroy)) =
            (TSAN_CURRENT, TSAN_CREATE, TSAN_SWITCH, TSAN_DESTROY)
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
