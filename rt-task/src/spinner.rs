//! Spinning before a sleep, for as long as that pays.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

/// The longest spin. It must outlast a sleeping thread's wake-up, or two threads that answer each
/// other would never get from sleeping to spinning.
const LIMIT: Duration = Duration::from_micros(LIMIT_US as u64);
const LIMIT_US: i32 = 40;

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
}

impl Spinner {
    /// A spinner that will try once.
    pub const fn new() -> Self {
        Self { credit: 0 }
    }

    /// Calls `ready` until it returns true, for some tens of microseconds at most, or not at all if
    /// that has not paid lately. Returns false if the caller should go to sleep.
    pub fn spin(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        if cfg!(rt_loom) || self.credit < 0 {
            self.credit += SLEEP;
            return false;
        }
        let start = Instant::now();
        while !ready() {
            if start.elapsed() > LIMIT {
                self.credit += MISS;
                return false;
            }
            std::hint::spin_loop();
        }
        self.credit = MAX_CREDIT.min(self.credit + HIT);
        true
    }
}
