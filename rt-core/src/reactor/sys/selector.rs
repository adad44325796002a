//! A selector with a queue of its own, in which no thread waits.

#![forbid(unsafe_code)]

use std::io;
use std::time::Duration;

use super::events::{EventQueue, Registry, Token};
use crate::reactor::{EventLimits, Ready, Urgency};

pub(in crate::reactor) struct Selector(EventQueue);

impl Selector {
    pub(super) fn new(limits: EventLimits) -> io::Result<Self> {
        EventQueue::new(limits).map(Self)
    }

    pub(in crate::reactor) fn registry(&self) -> &Registry {
        self.0.poll.registry()
    }

    /// Takes one batch of events without waiting, and returns whether it was full.
    #[inline]
    pub(in crate::reactor) fn select(
        &mut self,
        urgency: Urgency,
        visit: impl FnMut(Token, Ready),
    ) -> bool {
        self.0.take(urgency, Some(Duration::ZERO), visit)
    }
}
