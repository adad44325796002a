//! Loom models of the schedulers: their parts alone, and whole runtimes.

mod idle;
mod queue;
mod runtime;
mod stall;

use std::sync::Arc;

use rt_task::loom::UnsafeCell;

/// Plain memory, so that loom reports any access that a protocol leaves unordered. The `Arc` is
/// std's, which loom cannot see, so it orders nothing.
#[derive(Clone)]
struct Plain(Arc<UnsafeCell<u32>>);

// SAFETY: loom checks every access.
unsafe impl Send for Plain {}

impl Plain {
    #[expect(clippy::arc_with_non_send_sync, reason = "loom checks every access")]
    fn new() -> Self {
        Self(Arc::new(UnsafeCell::new(0)))
    }

    fn bump(&self) -> u32 {
        // SAFETY: loom checks every access.
        self.0.with_mut(|count| unsafe { count.replace(*count + 1) + 1 })
    }
}
