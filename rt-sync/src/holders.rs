//! Records who holds a lock, a permit or a channel's slot in [`rt_task::ledger`], from which a task
//! dump names the holders.
#![forbid(unsafe_code)]

use std::panic::Location;

use rt_task::ledger::{Entry, Hold, Party, Resource, Tenure};

/// The place in the user's source that asked for something, where that is known.
pub(crate) type Site = Option<&'static Location<'static>>;

/// The caller's line.
#[inline(always)]
#[track_caller]
pub(crate) fn here() -> Site {
    Some(Location::caller())
}

/// The address that identifies `primitive`, both in the record of its holders and in a dump of its
/// waiters.
#[inline(always)]
pub(crate) fn address_of<P>(primitive: &P) -> usize {
    std::ptr::from_ref(primitive).addr()
}

/// The part of a waiter's request that says who waits. Once it is served, the waiter is recorded as
/// holding what it was granted, since nobody else can have that even if it is never polled again.
pub(crate) struct Requester {
    resource: Resource,
    party: Party,
    site: Site,
    grant: Entry,
}

impl Requester {
    #[inline(always)]
    pub(crate) fn new(resource: Resource, site: Site) -> Self {
        Self { resource, party: Party::current(), site, grant: Entry::default() }
    }

    /// Records the waiter as a holder of `primitive`. Whoever serves the waiter calls it.
    #[inline(always)]
    pub(crate) fn note_grant<P>(&mut self, primitive: &P) {
        let Self { resource, party, site, .. } = *self;
        let hold =
            Hold { address: address_of(primitive), resource, tenure: Tenure::Granted, party, site };
        self.grant = Entry::new(hold);
    }
}
