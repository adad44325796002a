//! One timer that serves a worker's next deadline and its turn as the watcher.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use super::sys::Timer;
use super::{WATCH_PERIOD, WATCH_RESPITE};

pub(super) struct Alarm {
    timer: Timer,
    /// What the timer is set to. Setting it takes over a microsecond, so repeats are skipped.
    set_to: Option<Instant>,
    deadline: Option<Instant>,
    next_round: Option<Instant>,
}

impl Alarm {
    pub(super) fn new(timer: Timer) -> Self {
        Self { timer, set_to: None, deadline: None, next_round: None }
    }

    pub(super) fn forget_deadline(&mut self) {
        self.deadline = None;
    }

    pub(super) fn add_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(deadline).min();
    }

    /// A round that is still ahead stands, so that a worker which sleeps often still makes it.
    pub(super) fn set_watching(&mut self, watching: bool, now: Instant) {
        let ahead = self.next_round.filter(|&round| round > now);
        self.next_round = watching.then(|| ahead.unwrap_or(now + WATCH_PERIOD));
    }

    pub(super) fn put_off_round(&mut self, now: Instant) {
        if self.next_round.is_some_and(|round| round < now + WATCH_RESPITE) {
            self.next_round = Some(now + 2 * WATCH_RESPITE);
        }
    }

    /// Sets the timer to match. Returns whether a sleeper must be woken to learn of it.
    #[must_use]
    pub(super) fn apply(&mut self, now: Instant) -> bool {
        // A round can wait a little for a wake-up that is coming anyway.
        let stands_alone =
            |&round: &Instant| self.deadline.is_none_or(|at| at > round + WATCH_PERIOD / 2);
        let wanted = self.next_round.filter(stands_alone).or(self.deadline);
        // A time that has passed is set again, as its event may have been taken already.
        if wanted == self.set_to && wanted.is_none_or(|at| at > now) {
            return false;
        }
        self.set_to = wanted;
        self.timer.set(wanted)
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.timer.timeout(self.set_to)
    }
}
