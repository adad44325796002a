//! What ThreadSanitizer must be told when the host was built with it and this library was not.
//!
//! It cannot see our atomics, so it would take whatever they order for a race. That is the host's
//! data, and also our own, which it sees in calls such as `free` and `memcpy`. So:
//!
//! 1. It ignores a thread's accesses while the thread is on the library's [`TsanSide`].
//! 2. Each crossing between the sides is ordered after every earlier one, on any thread. Data gets
//!    from one piece of the host's code to another only by two crossings, whichever primitive
//!    carries it, so no primitive needs to know of the sanitizer.
//!
//! A race is then reported if the two stretches of the host's code, each from one crossing to the
//! next, overlap in time.

use std::cell::Cell;
use std::ffi::c_void;
use std::time::{Duration, Instant};

rt_task::weak_functions! {
    static ACQUIRE: unsafe extern "C" fn(*const c_void) = __tsan_acquire;
    static RELEASE: unsafe extern "C" fn(*const c_void) = __tsan_release;
    static IGNORE: unsafe extern "C" fn() = __tsan_ignore_thread_begin;
    static WATCH: unsafe extern "C" fn() = __tsan_ignore_thread_end;
}

/// Whose code a thread is running, as ThreadSanitizer has been told.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum TsanSide {
    #[default]
    Host,
    Library,
}

thread_local!(static SIDE: Cell<TsanSide> = const { Cell::new(TsanSide::Host) });

/// A library that was itself built with the sanitizer hides nothing from it.
#[inline(always)]
fn is_needed() -> bool {
    !cfg!(rt_sanitize) && IGNORE.is_some()
}

/// Puts this thread on a side, and gives the one that it was on.
#[cold]
#[inline(never)]
fn cross(to: TsanSide) -> TsanSide {
    /// Only its address matters.
    static ORDER: u64 = 0;

    let from = SIDE.replace(to);
    let switch = if to == TsanSide::Library { IGNORE } else { WATCH };
    if let (Some(release), Some(acquire), Some(switch)) = (RELEASE, ACQUIRE, switch) {
        // SAFETY: the first two take any address. `SIDE` makes the other two alternate, as they must.
        unsafe {
            release((&raw const ORDER).cast());
            acquire((&raw const ORDER).cast());
            if from != to {
                switch();
            }
        }
    }
    from
}

/// Goes back to the side that it holds.
struct RestoreSide(TsanSide);

impl Drop for RestoreSide {
    #[inline(always)]
    fn drop(&mut self) {
        if is_needed() {
            cross(self.0);
        }
    }
}

impl TsanSide {
    /// Calls `run` on this side.
    #[inline(always)]
    pub(crate) fn run<R>(self, run: impl FnOnce() -> R) -> R {
        let _restore = RestoreSide(if is_needed() { cross(self) } else { self });
        run()
    }

    /// Calls `switch`, which runs a fiber that is on this side. The sanitizer takes each fiber for a
    /// thread, and so ignores each one separately.
    pub(crate) fn resume<R>(&mut self, switch: impl FnOnce() -> R) -> R {
        Self::Host.run(|| {
            SIDE.set(*self);
            let result = switch();
            *self = SIDE.replace(Self::Host);
            result
        })
    }
}

/// Keeps a thread that the library started on the library's side until it exits, except while it
/// calls the host.
pub(crate) fn adopt_thread() {
    // The sanitizer ends the process if a thread ends while it is ignored.
    thread_local!(static AT_EXIT: RestoreSide = RestoreSide(cross(TsanSide::Library)));
    if is_needed() {
        AT_EXIT.with(|_| ());
    }
}

/// Shortens a sleep until `deadline`, if the sanitizer is present. That defers a signal's handler
/// until the thread next calls the C library, which reading the clock does and parking does not.
pub(crate) fn limit_sleep(deadline: Option<Instant>) -> Option<Instant> {
    let soon = IGNORE.map(|_| Instant::now() + Duration::from_millis(20));
    deadline.into_iter().chain(soon).min()
}
