//! Interests and events in mio's terms.

#![forbid(unsafe_code)]

use std::io;
use std::ops::BitOr;
use std::time::Duration;

pub(crate) use mio::{Registry, Token};

use crate::reactor::{EventLimits, Interest, Ready, Urgency};

impl Interest {
    pub(crate) fn to_mio(self) -> mio::Interest {
        let kinds = [
            (self.is_readable(), mio::Interest::READABLE),
            (self.is_writable(), mio::Interest::WRITABLE),
            #[cfg(target_os = "linux")]
            (self.is_priority(), mio::Interest::PRIORITY),
        ];
        let asked = kinds.into_iter().filter_map(|(asked, kind)| asked.then_some(kind));
        // Errors are always reported, but mio cannot ask for them alone.
        asked.reduce(BitOr::bitor).unwrap_or(mio::Interest::READABLE)
    }
}

impl Ready {
    fn from_mio(event: &mio::event::Event) -> Self {
        let states = [
            (event.is_readable() || event.is_aio() || event.is_lio(), Self::READABLE),
            (event.is_writable(), Self::WRITABLE),
            (event.is_read_closed(), Self::READ_CLOSED),
            (event.is_write_closed(), Self::WRITE_CLOSED),
            (event.is_priority(), Self::PRIORITY),
            // The next read or write would return the error, so it wakes both kinds of waiter.
            (event.is_error(), Self::ERROR | Self::READABLE | Self::WRITABLE),
        ];
        states.iter().filter(|state| state.0).fold(Self::EMPTY, |all, state| all | state.1)
    }
}

/// A `mio::Poll`, and room for its events.
pub(super) struct EventQueue {
    pub(super) poll: mio::Poll,
    events: mio::Events,
    busy_events: Option<mio::Events>,
}

impl EventQueue {
    pub(super) fn new(limits: EventLimits) -> io::Result<Self> {
        Ok(Self {
            poll: mio::Poll::new()?,
            events: mio::Events::with_capacity(limits.idle),
            busy_events: limits.busy.map(mio::Events::with_capacity),
        })
    }

    /// Takes one batch of events, and returns whether it was full. A signal only ends the wait early.
    #[inline]
    pub(super) fn take(
        &mut self,
        urgency: Urgency,
        timeout: Option<Duration>,
        mut visit: impl FnMut(Token, Ready),
    ) -> bool {
        let busy_events = self.busy_events.as_mut().filter(|_| urgency == Urgency::Busy);
        let events = busy_events.unwrap_or(&mut self.events);
        match self.poll.poll(events, timeout) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return false,
            Err(error) => panic!("could not poll for events: {error}"),
        }
        events.iter().for_each(|event| visit(event.token(), Ready::from_mio(event)));
        events.iter().count() >= events.capacity()
    }
}
