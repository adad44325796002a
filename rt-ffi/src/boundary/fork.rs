//! Detecting that this process was forked from one that had a runtime.

#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rt_task::generation;

/// The low half counts the runtimes that may have threads, which includes those that are being built.
/// The high half is the [`generation`] of the process that made them.
static ALIVE: AtomicU64 = AtomicU64::new(0);

/// Whether this process is the child of one that had a runtime. Any lock of ours may then be held by a
/// thread that it lacks, and every descriptor is shared with the parent, so nothing may be touched.
#[inline(always)]
pub(crate) fn is_forked() -> bool {
    let alive = ALIVE.load(Relaxed);
    (alive >> 32) as u32 != generation() && alive as u32 != 0
}

/// Counts one runtime as alive until it is dropped.
pub(crate) struct LiveRuntime(());

impl LiveRuntime {
    pub(crate) fn new() -> Self {
        let counted = |alive: u64| u64::from(generation()) << 32 | u64::from(alive as u32 + 1);
        // Unmodelled: a child that sees any of the runtime's locks held must see this count too.
        _ = ALIVE.fetch_update(Acquire, Relaxed, |alive| Some(counted(alive)));
        Self(())
    }
}

impl Drop for LiveRuntime {
    fn drop(&mut self) {
        // Unmodelled: a child that sees this decrement must see the runtime's locks released too.
        ALIVE.fetch_sub(1, Release);
    }
}
