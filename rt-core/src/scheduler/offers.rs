//! Rationing the offers of very fine work.
//!
//! Tasks that keep waking each other gather on one worker again as soon as they are divided, having
//! paid for the move twice. Each offer that leaves no more workers awake doubles the wait for the
//! next. The record is the runtime's, since such a group is on another worker each time.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MIN_WAIT: Duration = Duration::from_micros(100);
/// The longest that lasting work stays on one worker, after offers that failed.
const MAX_WAIT: Duration = Duration::from_millis(8);

#[derive(Default)]
pub(crate) struct Offers(Mutex<Option<LastOffer>>);

#[derive(Clone, Copy)]
struct LastOffer {
    at: Instant,
    awake: u64,
    wait: Duration,
}

impl Offers {
    /// Whether an offer may be made now, with `awake` workers awake. A worker asks once a millisecond.
    pub(crate) fn allow(&self, now: Instant, awake: u64) -> bool {
        let Some(mut last) = self.0.try_lock() else { return false };
        let wait = match last.filter(|last| awake <= last.awake && now < last.at + 4 * MAX_WAIT) {
            Some(failed) if now < failed.at + failed.wait => return false,
            Some(failed) => MAX_WAIT.min(2 * failed.wait),
            None => MIN_WAIT,
        };
        *last = Some(LastOffer { at: now, awake, wait });
        true
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn offers_that_fail_grow_rare_and_one_that_holds_is_followed_at_once() {
        let (offers, start) = (Offers::default(), Instant::now());
        let allowed = |millis, awake| offers.allow(start + Duration::from_millis(millis), awake);
        let times: Vec<_> = (0..40).filter(|&millis| allowed(millis, 1)).collect();
        assert_eq!(times, [0, 1, 2, 3, 4, 6, 10, 17, 25, 33]);
        assert!(allowed(40, 2) && allowed(40, 3) && !allowed(40, 3));
    }
}
