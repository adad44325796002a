//! With no signal to interrupt a thread, only the thread itself can take its stack.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::OsThread;

/// A new number. Each thread asks once.
pub(super) fn thread_id() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Relaxed)
}

pub(in crate::stack) fn sample(_: OsThread, _: Duration) -> Option<Vec<usize>> {
    None
}
