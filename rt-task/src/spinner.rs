//! Spinning before a sleep, for as long as that pays.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

/// The longest spin. It must outlast a sleeping thread's wake-up, or two threads that answer each
/// other would never get from sleeping to spinning.
const LIMIT: Duration = Duration::from_micros(LIMIT_US as u64);
const LIMIT_US: i32 = 40;

/// The kernel often wakes a thread on its waker's core, where it cannot answer until the spinner
/// yields. Yielding also keeps both runnable, so that the kernel moves one to an idle core.
const YIELD_EVERY: Duration = Duration::from_micros(10);
/// A yield that takes longer than this let another thread run.
const THREAD_SWITCH: Duration = Duration::from_micros(1);

// The account is kept in half microseconds.
/// A spin that ends in a sleep wasted all of its time.
const MISS: i32 = -2 * LIMIT_US;
/// A spin that finds its work saved a sleep and a wake-up.
const HIT: i32 = 20;
/// Each sleep without a spin goes a little way towards the next trial. This is all that spinning
/// costs a thread for which it never pays.
const SLEEP: i32 = 1;
/// Past success excuses only a few misses in a row.
const MAX_CREDIT: i32 = -4 * MISS;

/// Decides, from how its earlier spins went, whether a thread should spin before it sleeps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spinner {
    credit: i32,
    /// Whether the last yield let another thread run.
    shares_core: bool,
}

impl Spinner {
    /// A spinner that will try once.
    pub const fn new() -> Self {
        Self { credit: 0, shares_core: false }
    }

    /// Calls `ready` until it returns true, for some tens of microseconds at most, or not at all if
    /// that has not paid lately. Returns false if the caller should go to sleep.
    pub fn spin(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        if cfg!(rt_loom) || self.credit < 0 {
            self.credit += SLEEP;
            return false;
        }
        let start = Instant::now();
        let mut yield_at = if self.shares_core { Duration::ZERO } else { YIELD_EVERY };
        while !ready() {
            let mut spun = start.elapsed();
            if (yield_at..LIMIT).contains(&spun) {
                std::thread::yield_now();
                let before = std::mem::replace(&mut spun, start.elapsed());
                self.shares_core = spun - before > THREAD_SWITCH;
                yield_at = spun + YIELD_EVERY;
            }
            if spun > LIMIT {
                // A yield to a busy thread can cost its whole time slice.
                self.credit += MISS * (spun.as_micros() / LIMIT.as_micros()).min(100) as i32;
                return false;
            }
            std::hint::spin_loop();
        }
        self.credit = MAX_CREDIT.min(self.credit + HIT);
        true
    }
}
