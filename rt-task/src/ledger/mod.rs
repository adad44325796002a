//! Who holds each lock and permit, for dumps.
//!
//! A semaphore has any number of holders, and a list of them in it would cost a lock for each permit.
//! So each hold is a record in a table for the whole process, which a dump reads from end to end. A
//! thread has a page of the table to itself, and opens a record there with plain stores. The guard
//! points at the record, and closes it with one store from whichever thread drops it.
//!
//! The table is static memory, of which only the pages in use are touched. It has room for about
//! 200,000 holds at once. Further ones are not recorded.

#![forbid(unsafe_code)]

#[cfg_attr(any(all(rt_loom, not(test)), target_family = "wasm"), expect(dead_code))]
pub(crate) mod record;
#[cfg_attr(any(rt_loom, target_family = "wasm"), path = "no_table.rs")]
mod table;

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, ptr};

use self::record::Record;
use crate::info::Id;
use crate::task::any_id;

/// A task, or a thread that is running none.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Party(u64);

impl Party {
    /// No id gets this far.
    const THREAD: u64 = 1 << 63;

    /// The task that is running, or else this thread.
    #[inline(always)]
    pub fn current() -> Self {
        any_id().map_or_else(Self::this_thread, Self::from)
    }

    /// A number and not an address, which a later thread could have while this one's guards live on.
    #[inline]
    fn this_thread() -> Self {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
        if NUMBER.get() == 0 {
            NUMBER.set(THREADS.fetch_add(1, Relaxed) + 1);
        }
        Self(Self::THREAD | NUMBER.get() as u64)
    }

    /// The task, if it is one.
    pub fn task(self) -> Option<Id> {
        Id::from_u64(self.0).filter(|_| self.0 & Self::THREAD == 0)
    }
}

impl From<Id> for Party {
    #[inline(always)]
    fn from(task: Id) -> Self {
        Self(task.as_u64())
    }
}

/// What is held.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Resource {
    /// A mutex, or a read-write lock in either mode.
    Lock,
    /// Permits of a semaphore.
    Permit,
    /// Room in a bounded channel.
    Room,
}

/// How it is held.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Tenure {
    /// By a guard that borrows it, and so as a rule stays with the party that took it.
    Borrowed,
    /// By an owned guard, which that party may have handed to another.
    Owned,
    /// By a waiter whose turn has come, and which has not been polled since.
    Granted,
    /// Not yet: the party waits for it. Only a future that declines [inspection](crate::inspect) says so.
    Wanted,
}

/// One party's hold on something.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Hold {
    /// The address that the thing is known by.
    pub address: usize,
    /// What it is.
    pub resource: Resource,
    /// How it is held.
    pub tenure: Tenure,
    /// Who took it.
    pub party: Party,
    /// Where they asked for it.
    pub site: Option<&'static Location<'static>>,
}

/// Keeps a [`Hold`] in the ledger until it is dropped. The default keeps none.
#[derive(Default)]
pub struct Entry(Option<&'static Record>);

impl Entry {
    /// Records `hold`, if there is room.
    #[inline(always)]
    pub fn new(hold: Hold) -> Self {
        Self(table::vacant().inspect(|record| record.open(hold)))
    }
}

impl Drop for Entry {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(record) = self.0 {
            record.close();
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").finish_non_exhaustive()
    }
}

/// Tells one entry from all others. If two readings both have it, it stood for all the time between.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Sighting(usize, usize);

/// Every hold in the process. It holds nobody up, so one that begins or ends meanwhile may be missed.
pub fn read() -> Vec<(Sighting, Hold)> {
    static READINGS: AtomicUsize = AtomicUsize::new(0);
    let reading = READINGS.fetch_add(1, Relaxed);
    let read = |record: &Record| {
        let (mark, hold) = record.read(reading)?;
        Some((Sighting(ptr::from_ref(record).addr(), mark), hold))
    };
    table::records().filter_map(read).collect()
}
