//! One record of the ledger, and how it is read while its writers take no notice of readers.
//!
//! Its word is zero while it is vacant. The thread that has its page fills a vacant record and then sets
//! the word. The fields stay as they are until somebody has cleared the word again.
//!
//! A reader *marks* an unmarked word with a number of its own, reads the fields, and looks whether the
//! mark is still there. Closing overwrites a mark, and a reader passes each record once, so a mark
//! that has gone never comes back.

use std::panic::Location;

use crossbeam_utils::atomic::AtomicCell;

use super::{Hold, Party, Resource, Tenure};
use crate::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::loom::atomic::{AtomicU64, AtomicUsize};
use crate::loom::const_fn;

const OPEN: usize = 1;
const RESOURCE_SHIFT: u32 = 1;
const TENURE_SHIFT: u32 = 3;
const MARKED: usize = 1 << 5;
const MARK_SHIFT: u32 = 6;

pub(crate) struct Record {
    word: AtomicUsize,
    address: AtomicUsize,
    party: AtomicU64,
    /// Its stores release and its loads acquire, like those of the other fields.
    site: AtomicCell<Option<&'static Location<'static>>>,
}

impl Record {
    const_fn! {
        pub(crate) fn new() -> Self {
            Self {
                word: AtomicUsize::new(0),
                address: AtomicUsize::new(0),
                party: AtomicU64::new(0),
                site: AtomicCell::new(None),
            }
        }
    }

    /// For the thread that has the page.
    #[inline(always)]
    pub(crate) fn is_vacant(&self) -> bool {
        self.word.load(Relaxed) == 0
    }

    /// For the thread that has the page, and has found the record vacant.
    #[inline(always)]
    pub(crate) fn open(&self, hold: Hold) {
        // A reader that sees one of these then sees that the last mark has gone.
        self.address.store(hold.address, Release);
        self.party.store(hold.party.0, Release);
        self.site.store(hold.site);
        let terms =
            (hold.resource as usize) << RESOURCE_SHIFT | (hold.tenure as usize) << TENURE_SHIFT;
        self.word.store(OPEN | terms, Release);
    }

    #[inline(always)]
    pub(crate) fn close(&self) {
        // Loom does not order a plain store after a read-modify-write that races with it, as the memory
        // model does, and so would let a reader's mark outlive the closing.
        if cfg!(rt_loom) { _ = self.word.swap(0, Relaxed) } else { self.word.store(0, Relaxed) }
    }

    /// The hold and its mark. No two passes over the table may have the same `reading`.
    pub(crate) fn read(&self, reading: usize) -> Option<(usize, Hold)> {
        let mark = |word| match word & (OPEN | MARKED) {
            OPEN => word | MARKED | reading << MARK_SHIFT,
            _ => word,
        };
        let to_mark = |word| (word != 0).then(|| mark(word));
        let word = mark(self.word.fetch_update(Acquire, Relaxed, to_mark).ok()?);
        let hold = Hold {
            address: self.address.load(Acquire),
            resource: [Resource::Lock, Resource::Permit, Resource::Room]
                [word >> RESOURCE_SHIFT & 3],
            tenure: [Tenure::Borrowed, Tenure::Owned, Tenure::Granted, Tenure::Wanted]
                [word >> TENURE_SHIFT & 3],
            party: Party(self.party.load(Acquire)),
            site: self.site.load(),
        };
        (self.word.load(Relaxed) == word).then_some((word, hold))
    }
}
