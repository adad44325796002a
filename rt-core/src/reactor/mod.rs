//! What workers sleep in, and how tasks wait for descriptors.

#[cfg(not(rt_loom))]
mod alarm;
mod flows;
mod interest;
#[cfg(all(test, rt_loom))]
mod models;
#[cfg_attr(rt_loom, path = "modelled_poller.rs")]
mod poller;
mod readiness;
mod registration;
#[cfg_attr(rt_loom, allow(dead_code))]
mod source;
mod state;
#[cfg_attr(rt_loom, allow(dead_code, unused_imports))]
mod sys;
mod waiters;

use std::time::{Duration, Instant};

pub(crate) use self::flows::Flows;
pub use self::interest::{Interest, Ready};
pub(crate) use self::poller::Poller;
pub use self::readiness::Readiness;
pub use self::source::is_rt_shutdown_err;
pub use self::state::{Condition, Direction, Report};

/// How often the watcher wakes while some worker is busy. A stuck worker is found within two
/// periods, and each round costs a wake-up.
pub(crate) const WATCH_PERIOD: Duration = Duration::from_millis(1);
/// When every worker has gone to sleep, a round that is due within this is put off until twice this.
/// It spares a trickle of work the cost of the watch, and delays the first round after it.
pub(crate) const WATCH_RESPITE: Duration = Duration::from_micros(1250);

/// The most events to take from the kernel at once.
#[derive(Clone, Copy)]
pub(crate) struct EventLimits {
    pub(crate) idle: usize,
    pub(crate) busy: Option<usize>,
}

/// How a poller is asked for events.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// By its worker, which sleeps until there are some.
    Yes,
    /// By its worker, which has other things to do. This uses up a wake-up, so it is not for one that
    /// has lain down.
    No,
    /// By a rescuer, which does not wait even for the poller's lock, and leaves a wake-up in place.
    AsGuest,
}

/// The scheduler's clock. It stands still under loom, whose runs must repeat exactly.
#[inline]
pub(crate) fn now() -> Instant {
    static FROZEN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    if cfg!(rt_loom) { *FROZEN } else { Instant::now() }
}

/// A clock for a path that cannot afford [`now`]. It may be a few milliseconds behind, and wraps
/// after 49 days.
#[inline]
pub(crate) fn rough_millis() -> u32 {
    sys::rough_millis() as u32
}
