//! Packing descriptors onto few workers while the load allows it. [`super::load`] says why.

use std::time::{Duration, Instant};

use super::Worker;
use crate::scheduler::station::Station;

/// A task that polls for longer than this is better off waking a thread than waiting behind another.
const SHORT_POLL: Duration = Duration::from_micros(25);

impl Worker<'_> {
    /// After a batch that took `busy`: says how loaded we are, and picks a host for our descriptors.
    pub(super) fn weigh_load(&self, busy: Duration, now: Instant) {
        let Some(load) = self.load.borrow_mut().record(busy, now) else { return };
        let short = self.grain.borrow().poll_time() <= SHORT_POLL;
        let roomy = load.roomy && short && self.station.poller.sources.any();
        self.station.set_room(roomy.then_some(100 - load.percent));
        // Only ever downwards, so that two workers do not trade places.
        let below = &self.scheduler.stations[..if roomy { self.index } else { 0 }];
        self.host.set(below.iter().position(|host: &Station| host.take_room(load.percent)));
    }

    /// The worker that should watch the descriptors of our tasks, if not this one.
    pub(crate) fn host(&self) -> Option<usize> {
        self.host.get().filter(|&host| !self.scheduler.stations[host].is_lagging())
    }

    /// Whether to run a modest backlog rather than wake a sibling for it.
    pub(super) fn keeps_work(&self) -> bool {
        self.station.is_roomy() && self.grain.borrow().poll_time() <= SHORT_POLL
    }
}
