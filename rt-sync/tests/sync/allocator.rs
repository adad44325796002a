//! Counts the bytes that each thread allocates and frees.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static IN_USE: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        IN_USE.set(IN_USE.get() + layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        IN_USE.set(IN_USE.get() - layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Gives a function that tells how many more bytes this thread uses than it does now.
pub fn growth() -> impl Fn() -> usize {
    let before = IN_USE.get();
    move || (IN_USE.get() - before).try_into().unwrap()
}

#[track_caller]
pub fn assert_frees_all(run: impl FnOnce()) {
    let grown = growth();
    run();
    assert_eq!(grown(), 0, "bytes were leaked");
}
