//! The time that a thread spends signalling other threads and waiting for them.

#![forbid(unsafe_code)]

use std::cell::Cell;

use super::clock::{self, Nanos};

crate::loom::thread_local! {
    static OVERHEAD: Cell<Nanos> = const { Cell::new(0) };
    static WOKE_A_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Runs `run`, which signals or waits for another thread, and adds its time to [`overhead`].
pub fn as_overhead(run: impl FnOnce()) {
    let (start, before) = (clock::exact(), overhead());
    run();
    OVERHEAD.with(|total| total.set(before + clock::exact() - start));
}

/// Like [`as_overhead`], for a `wake` that ends another thread's sleep.
pub fn as_wake_up(wake: impl FnOnce()) {
    WOKE_A_THREAD.with(|woke| woke.set(true));
    as_overhead(wake);
}

/// Whether this thread has woken another since it last asked.
pub(crate) fn take_wake_up() -> bool {
    WOKE_A_THREAD.with(Cell::take)
}

/// The time that this thread has lost to dealing with others. It comes of sharing work, so it must not
/// make that work look long enough to share.
#[inline]
pub fn overhead() -> Nanos {
    OVERHEAD.with(Cell::get)
}
