//! Packing descriptors and timers onto few workers while the load allows. [`super::load`] says why.

use std::time::{Duration, Instant};

use super::Worker;
use crate::scheduler::station::Station;

/// A task that polls for longer than this is better off waking a thread than waiting behind another.
const SHORT_POLL: Duration = Duration::from_micros(25);

impl Worker<'_> {
    /// At the end of a window: says how much room we have, and picks a host.
    #[cold]
    pub(super) fn weigh_load(&self, now: Instant) {
        let stations = &self.scheduler.stations;
        let busy = |station: &Station| Duration::from_nanos(station.tally.busy_nanos.get());
        let load = self.load.borrow_mut().judge(now, || stations.iter().map(busy).sum());
        let load = load.filter(|_| self.has_short_polls());
        self.station.set_room(load.map(|percent| 100 - percent));
        // Only ever downwards, so that two workers do not trade places.
        let find = |load| stations[..self.index].iter().position(|host| host.take_room(load));
        self.host.set(load.and_then(find));
    }

    /// The worker that should wait for our tasks' descriptors and timers, if not this one.
    #[inline]
    pub(crate) fn host(&self) -> Option<usize> {
        self.host.get().filter(|&host| !self.scheduler.stations[host].is_lagging())
    }

    /// Whether to run a burst of events ourselves, rather than wake a sibling for it.
    pub(super) fn keeps_work(&self) -> bool {
        self.station.poller.sources.any()
            && self.load.borrow().keeps_work()
            && self.has_short_polls()
    }

    fn has_short_polls(&self) -> bool {
        self.grain.borrow().poll_time() <= SHORT_POLL
    }
}
