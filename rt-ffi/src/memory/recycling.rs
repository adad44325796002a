//! Turns on the cache of memory on the host's threads, so that they reuse the blocks of tasks and
//! ops as workers do.

#![forbid(unsafe_code)]

use std::cell::Cell;

use rt_task::cache::Keep;

thread_local! {
    static KEEP: Cell<Option<Keep>> = const { Cell::new(None) };
    /// Whether `KEEP` was ever set. Its first use registers its destructor, which in an exit
    /// handler would be too late.
    static STARTED: Cell<bool> = const { Cell::new(false) };
}

/// Lasts until this thread ends, or calls [`stop`].
#[inline(always)]
pub(crate) fn start() {
    #[cold]
    fn hold(keep: Keep) {
        STARTED.set(true);
        // In a thread that is exiting, this fails and drops `keep`.
        _ = KEEP.try_with(|slot| slot.set(Some(keep)));
    }
    Keep::new().into_iter().for_each(hold);
}

/// Gives the memory back.
pub(crate) fn stop() {
    if STARTED.take() {
        _ = KEEP.try_with(Cell::take);
    }
}
