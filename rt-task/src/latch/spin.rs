//! A gate that is entered with one atomic read-modify-write and left with a plain store.
//!
//! A mutex pays a second one to unlock, because it must learn whether a thread has gone to sleep on
//! it. Here the holder owes the others nothing: they come back to look, less and less often.

use std::time::Duration;

use crate::loom::atomic::{AtomicBool, Ordering};
use crate::loom::const_fn;
use crossbeam_utils::Backoff;

use super::Gate;

/// How long a thread sleeps once spinning and yielding have failed, which means that the holder has
/// lost its CPU. Shorter burns more CPU meanwhile; longer resumes later.
const NAP: Duration = Duration::from_micros(20);

/// Spin-loop hints before the first look. Each look takes the cache line from the holder, so a
/// pause lets it finish a run of operations at full speed. Longer adds latency to a collision.
const FIRST_PAUSE: u32 = 8;

/// The gate that costs one read-modify-write.
pub struct Spin(AtomicBool);

impl Spin {
    const_fn! {
        #[inline]
        pub(super) fn new() -> Self {
            Self(AtomicBool::new(false))
        }
    }

    #[inline]
    pub(super) fn try_enter(&self) -> Option<&AtomicBool> {
        self.0.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).ok()?;
        Some(&self.0)
    }
}

// SAFETY: one exchange succeeds each time that the flag is cleared, and it acquires.
unsafe impl Gate for Spin {
    #[inline]
    fn enter(&self) -> &AtomicBool {
        while self.try_enter().is_none() {
            wait_until_clear(&self.0);
        }
        &self.0
    }
}

/// Returns having acquired the store that cleared `flag`.
#[cold]
pub(super) fn wait_until_clear(flag: &AtomicBool) {
    crate::as_overhead(|| {
        let backoff = Backoff::new();
        (0..FIRST_PAUSE).for_each(|_| std::hint::spin_loop());
        while flag.load(Ordering::Acquire) {
            if cfg!(rt_loom) {
                crate::loom::spin_loop();
            } else if backoff.is_completed() {
                // A yield would never reach a holder of lower priority.
                std::thread::sleep(NAP);
            } else {
                backoff.snooze();
            }
        }
    });
}
