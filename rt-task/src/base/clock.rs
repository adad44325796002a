//! The clock that scheduling goes by. It is cheap enough to read after every few polls.
//!
//! Each thread asks the OS for the time every few tens of microseconds, and in between goes by the
//! processor's cycle counter, at the rate that it last saw. So there is nothing to calibrate and
//! nothing to drift, but a reading may be some microseconds off, and may go back by as much. Timers,
//! which must never be early, do not use it.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::sys;

/// A length of time, or the time since the process first read this clock.
pub type Nanos = u64;

/// How long one piece of work may keep the rest waiting. It trades the latency of a light task
/// against how often heavy ones are interrupted.
pub const SLICE: Nanos = 100_000;

/// For how many cycles one reading of the OS's clock serves.
const WINDOW: u64 = 1 << 16;

/// What each reading adds to a [counted](set_counted) clock.
const STEP: Nanos = SLICE / 50;

/// It trades the cost of a reading against how far a quick loop that turns slow overruns its slice.
const MAX_SKIPS: u8 = 3;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

struct Clock {
    /// The last reading of the OS's clock, and of the counter beside it.
    time: Cell<Nanos>,
    cycles: Cell<u64>,
    /// The nanoseconds in [`WINDOW`] cycles, or zero while the counter is not to be used.
    rate: Cell<u64>,
    counted: Cell<bool>,
    slice_end: Cell<Nanos>,
    /// For [`slice_is_over_lately`]: its last reading, the calls that it skips between readings, and
    /// those that it has yet to skip.
    last_check: Cell<Nanos>,
    stride: Cell<u8>,
    skips: Cell<u8>,
}

thread_local! {
    static CLOCK: Clock = const {
        Clock {
            time: Cell::new(0),
            cycles: Cell::new(0),
            rate: Cell::new(0),
            counted: Cell::new(false),
            slice_end: Cell::new(Nanos::MAX),
            last_check: Cell::new(0),
            stride: Cell::new(0),
            skips: Cell::new(0),
        }
    };
}

/// About what time it is.
#[inline]
pub fn now() -> Nanos {
    CLOCK.with(|clock| {
        let cycles = sys::cycles();
        let since = cycles.map_or(u64::MAX, |cycles| cycles.wrapping_sub(clock.cycles.get()));
        match clock.rate.get() {
            rate @ 1.. if since < WINDOW => clock.time.get() + since * rate / WINDOW,
            _ => clock.read(cycles),
        }
    })
}

impl Clock {
    #[inline(never)]
    fn check_slice(&self) -> bool {
        let now = now();
        let is_over = now > self.slice_end.get();
        let is_quick = now.abs_diff(self.last_check.replace(now)) < STEP && !is_over;
        self.stride.update(|stride| if is_quick { MAX_SKIPS.min(2 * stride + 1) } else { 0 });
        self.skips.set(self.stride.get());
        is_over
    }

    #[cold]
    fn read(&self, cycles: Option<u64>) -> Nanos {
        if self.counted.get() {
            self.time.update(|time| time + STEP);
            return self.time.get();
        }
        let time = exact();
        let since = cycles.map_or(0, |cycles| cycles.wrapping_sub(self.cycles.get()));
        if since >= WINDOW && !cfg!(rt_loom) {
            let passed = time.saturating_sub(self.time.replace(time));
            // The first reading has none before it to give a rate. No cycle is over a nanosecond.
            if self.cycles.replace(cycles.unwrap_or(0)) != 0 {
                self.rate.set((passed / (since / 256)).saturating_mul(WINDOW / 256).min(WINDOW));
            }
        }
        time
    }
}

/// Whether the system can tell the time. Where it cannot, nothing may ask for an [`Instant`].
pub const EXISTS: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The time by the OS's clock. It stands still under loom, whose runs must repeat exactly. Where no
/// clock [exists](EXISTS), it counts its own readings.
#[inline]
pub fn exact() -> Nanos {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    match (cfg!(rt_loom), EXISTS) {
        (true, _) => 0,
        (false, true) => from_instant(Instant::now()),
        (false, false) => COUNT.fetch_add(STEP, Relaxed),
    }
}

/// `instant` by this clock.
#[inline]
pub fn from_instant(instant: Instant) -> Nanos {
    instant.saturating_duration_since(*EPOCH).as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// The inverse of [`from_instant`].
#[inline]
pub fn to_instant(time: Nanos) -> Instant {
    *EPOCH + Duration::from_nanos(time)
}

/// Says whether [`now`] counts its own readings on this thread, in place of telling the time, so that
/// a test's schedule repeats exactly. The clock jumps at a change. Returns what was said before.
pub fn set_counted(counted: bool) -> bool {
    CLOCK.with(|clock| {
        if clock.counted.get() != counted {
            clock.time.set(0);
            clock.cycles.set(0);
            clock.rate.set(0);
        }
        clock.counted.replace(counted && !cfg!(rt_loom))
    })
}

/// Whether this thread's clock is [counted](set_counted).
#[inline]
pub fn is_counted() -> bool {
    CLOCK.with(|clock| clock.counted.get())
}

/// Notes that this thread's next poll starts at about `now`.
#[inline]
pub fn start_slice(now: Nanos) {
    CLOCK.with(|clock| {
        clock.slice_end.set(now + SLICE);
        clock.stride.set(0);
        clock.skips.set(0);
    });
}

/// Whether a [`SLICE`] has passed since [`start_slice`], by a counted clock too. While calls come
/// quickly it reads the clock at only one in several, and so may learn it that many calls late.
#[inline(always)]
pub(crate) fn slice_is_over_lately() -> bool {
    CLOCK.with(|clock| match clock.skips.get() {
        0 => clock.check_slice(),
        skips => {
            clock.skips.set(skips - 1);
            false
        }
    })
}

/// Whether a [`SLICE`] of real time has passed since [`start_slice`].
#[inline]
pub(crate) fn slice_is_over() -> bool {
    !is_counted() && now() > CLOCK.with(|clock| clock.slice_end.get())
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_never_more_than_a_window_from_the_time() {
        for _ in 0..200_000 {
            let (before, reading, after) = (exact(), now(), exact());
            assert!(reading <= after + WINDOW && before <= reading + 2 * WINDOW);
        }
    }

    #[test]
    fn a_counted_clock_depends_on_nothing_but_its_readings() {
        now();
        assert!(!set_counted(true));
        std::thread::sleep(Duration::from_millis(1));
        assert_eq!([now(), now()], [STEP, 2 * STEP]);
        assert!(set_counted(false));
        assert!(exact() <= now());
    }
}
