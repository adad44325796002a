//! What a lock, a semaphore or a channel tells [the ledger](rt_task::ledger), by which a dump names holders.
#![forbid(unsafe_code)]

use std::panic::Location;

use rt_task::ledger::{Entry, Hold, Party, Resource, Tenure};

/// The line of the user's that asked for something, where that is known.
pub(crate) type Site = Option<&'static Location<'static>>;

/// The caller's line.
#[inline(always)]
#[track_caller]
pub(crate) fn here() -> Site {
    Some(Location::caller())
}

/// The address that `host` is known by, to the ledger and to a dump that meets its waiters.
#[inline(always)]
pub(crate) fn address_of<H>(host: &H) -> usize {
    std::ptr::from_ref(host).addr()
}

/// The part of a waiter's claim that says who waits. From its turn until it is dropped, the waiter holds
/// what it was granted, and nobody else can have that even if it is never polled again.
pub(crate) struct Asker {
    resource: Resource,
    party: Party,
    site: Site,
    grant: Entry,
}

impl Asker {
    #[inline(always)]
    pub(crate) fn new(resource: Resource, site: Site) -> Self {
        Self { resource, party: Party::current(), site, grant: Entry::default() }
    }

    /// For whoever ends its wait for `host`.
    #[inline(always)]
    pub(crate) fn note_grant<H>(&mut self, host: &H) {
        let Self { resource, party, site, .. } = *self;
        let hold =
            Hold { address: address_of(host), resource, tenure: Tenure::Granted, party, site };
        self.grant = Entry::new(hold);
    }
}
