//! A fork at the worst moment for a `PerProcess`. It is a program of its own, for its allocator's sake.
#![cfg(all(unix, not(miri), not(rt_loom)))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rt_task::PerProcess;

static VALUE: PerProcess<u8> = PerProcess::new();

thread_local! {
    static FORKS_AT_NEXT_ALLOCATION: Cell<bool> = const { Cell::new(false) };
    static CHILD_HAD_ITS_OWN: Cell<bool> = const { Cell::new(false) };
}

struct Forking;

// SAFETY: all memory is the system allocator's.
unsafe impl GlobalAlloc for Forking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if FORKS_AT_NEXT_ALLOCATION.take() {
            CHILD_HAD_ITS_OWN.set(holds_in_a_child(|| *VALUE.get_or_init(|| 3) == 3));
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Forking = Forking;

fn holds_in_a_child(check: fn() -> bool) -> bool {
    // SAFETY: the child ends with `_exit`, and its alarm bounds a hang. `status` is ours to write.
    unsafe {
        let (pid, mut status) = (libc::fork(), 0);
        if pid == 0 {
            libc::alarm(30);
            libc::_exit((!check()).into());
        }
        pid > 0 && libc::waitpid(pid, &raw mut status, 0) == pid && status == 0
    }
}

#[test]
fn a_grandchild_forked_during_its_parents_first_use_has_a_value_of_its_own() {
    VALUE.get_or_init(|| 1);
    assert!(holds_in_a_child(|| {
        FORKS_AT_NEXT_ALLOCATION.set(true);
        *VALUE.get_or_init(|| 2) == 2 && CHILD_HAD_ITS_OWN.get()
    }));
    assert_eq!(VALUE.get(), Some(&1));
}
