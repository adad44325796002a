//! What a worker does when its queue is empty.

use super::Worker;
use super::share::FIRST_OFFER;
use crate::reactor::{Wait, now};
use crate::scheduler::PROCESSORS;
use crate::scheduler::station::Sharing;

impl Worker<'_> {
    /// Returns once there may be a task in the queue, or the runtime has closed.
    #[inline(never)]
    pub(super) fn find_work(&self) {
        if self.next_intake.get().is_none() && !self.scheduler.injected.is_empty() {
            return self.end_batch();
        }
        let idle_since = now();
        self.record_batch(idle_since);
        self.station.set_offer(false);
        // Our own sockets come before a sibling's tasks, which would bring theirs along.
        self.next_io.set(idle_since);
        self.serve_events(idle_since);
        if self.backlog() == 0 {
            self.load.borrow_mut().note_lull();
        }
        self.let_stream_gather();
        let mut injected = false;
        while self.backlog() == 0 && !self.scheduler.is_closed() {
            if !self.search(&mut injected) {
                self.sleep();
            }
        }

        let now = now();
        self.grain.borrow_mut().resume(now);
        self.start_batch(now);
        self.pick_at_random();
        self.next_offer.set(now + FIRST_OFFER);
        // A worker that is keeping up with a stream of short injected tasks will be back for more
        // within microseconds. It stays a searcher, so that the stream wakes nobody else. That
        // ends at its first offer, when its work proves coarse, or when the rescue finds it stuck.
        if !injected || self.station.sharing() != Sharing::Nothing {
            self.stop_searching();
        }
        if self.has_siblings() {
            self.share_backlog(now);
        }
    }

    /// Looks for work, and goes on looking for a moment if that has been paying.
    fn search(&self, injected: &mut bool) -> bool {
        let searchers = self.scheduler.idle.start_searching(self.index);
        self.searching.set(true);
        let mut look = || {
            *injected = !self.scheduler.injected.is_empty();
            if *injected {
                self.take_injected();
            } else if self.has_siblings() {
                self.steal();
            }
            self.backlog() > 0
        };
        if look() {
            return true;
        }
        // Spinning searchers may take up half of the processors.
        if searchers > 1 && searchers > *PROCESSORS / 2 {
            return false;
        }
        // A paused clock waits for us to run out of work, so its next timer is due at once.
        let paused = self.scheduler.services.deadlines().is_some_and(|it| it.is_paused());
        if paused && self.scheduler.blocking.is_idle() {
            return false;
        }
        let mut spinner = self.spinner.get();
        let found = spinner.spin(|| {
            if self.station.poller.sources.any() {
                self.serve_descriptors(self.index, Wait::No);
            }
            self.backlog() > 0 || look() || self.scheduler.is_closed()
        });
        self.spinner.set(spinner);
        found
    }

    /// Takes half of the first queue that is open to us, or else a slot.
    fn steal(&self) {
        let stations = &self.scheduler.stations;
        let first = if cfg!(rt_loom) { 0 } else { rt_task::random_below(stations.len() as u32) };
        let (before, after) = stations.split_at(first as usize);
        for victim in after.iter().chain(before).filter(|at| !std::ptr::eq(*at, self.station)) {
            if victim.has_queue_to_share() {
                victim.set_offer(false);
                self.queue.steal_from(&victim.queue, victim.queue.len().div_ceil(2));
            } else if victim.has_slot_to_share()
                && let Some(task) = victim.queue.steal_slot()
            {
                self.queue.push(task);
            }
            if self.backlog() > 0 {
                self.station.tally.steals.add(self.backlog() as u64);
                return;
            }
        }
    }
}
