//! Spinning before a sleep, for as long as that costs less CPU than sleeping.

#![forbid(unsafe_code)]

use super::clock::{self, Nanos};
use super::overhead::take_wake_up;

/// The CPU time of a sleep and its wake-up, which is what a spin that finds its work saves.
pub const WAKE_UP: Nanos = 10_000;

/// The longest spin. It must outlast a sleeping thread's wake-up, or two threads that answer each
/// other would never get from sleeping to spinning.
const LIMIT: Nanos = 4 * WAKE_UP;

/// Decides, from how its earlier spins went, whether a thread should spin before it sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Spinner {
    /// The CPU time that spinning has lately saved. The thread spins unless it is negative.
    credit: i64,
    /// Whether the last yield let another thread run.
    shares_core: bool,
}

impl Default for Spinner {
    fn default() -> Self {
        Self::new()
    }
}

impl Spinner {
    /// A spinner that will try once. It begins with a yield, as the kernel often leaves a new thread on
    /// its creator's core.
    pub const fn new() -> Self {
        Self { credit: 0, shares_core: true }
    }

    /// Calls `ready` until it returns true, for some tens of microseconds at most, or not at all if
    /// that has not paid lately. Returns false if the caller should go to sleep.
    pub fn spin(&mut self, ready: impl FnMut() -> bool) -> bool {
        self.spin_with(ready, std::thread::yield_now)
    }

    /// Like [`spin`](Self::spin), for a thread that others count on. It calls `yield_core` to yield,
    /// which can take as long as another thread's time slice.
    pub fn spin_with(
        &mut self,
        mut ready: impl FnMut() -> bool,
        mut yield_core: impl FnMut(),
    ) -> bool {
        let woke_a_thread = take_wake_up();
        if cfg!(rt_loom) || self.credit < 0 {
            // Each sleep goes a little way towards the next trial, which so adds a fiftieth at most.
            self.credit += (WAKE_UP / 50).cast_signed();
            return false;
        }
        let (start, mut spun) = (clock::exact(), 0);
        let mut yield_at = if self.shares_core { 0 } else { WAKE_UP };
        while !ready() {
            spun = clock::exact() - start;
            // The kernel often wakes a thread on its waker's core, where it cannot answer until the
            // spinner yields. Yielding also keeps both runnable, so that one is moved to an idle core.
            if (yield_at..LIMIT).contains(&spun) {
                yield_core();
                let before = std::mem::replace(&mut spun, clock::exact() - start);
                self.shares_core = spun - before > WAKE_UP / 10;
                yield_at = spun + WAKE_UP;
            }
            if spun > LIMIT {
                // A yield to a busy thread can cost its whole time slice.
                self.credit -= spun.min(100 * LIMIT).cast_signed();
                return false;
            }
            std::hint::spin_loop();
        }
        // An answer from a thread that had to be woken will be quick once that thread spins too.
        let cost = if woke_a_thread { 0 } else { spun };
        // Past success excuses only a few misses in a row.
        let most = (4 * LIMIT).cast_signed();
        self.credit = most.min(self.credit + WAKE_UP.cast_signed() - cost.cast_signed());
        true
    }
}
