//! The ledger's pages, and which thread has which.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::record::Record;
use crate::clock;

const PAGES: usize = 4096;
const RECORDS: usize = 64;
/// A thread keeps to a page while so many of its records are vacant.
const ENOUGH: usize = RECORDS / 4;
/// How many pages a thread tries before it takes a new one. The table so stays at least about half full.
const TRIES: usize = 16;

#[repr(align(128))]
struct Page([Record; RECORDS]);

static TABLE: [Page; PAGES] = [const { Page([const { Record::new() }; RECORDS]) }; PAGES];
/// Whether each page is some thread's.
static TAKEN: [AtomicBool; PAGES] = [const { AtomicBool::new(false) }; PAGES];
/// How many pages have ever been used. They are the first.
static USED: AtomicUsize = AtomicUsize::new(0);

/// Where a thread has got to.
struct Cursor {
    page: Cell<Option<usize>>,
    /// Its place in the page. With none, it counts the holds until the thread looks for one again.
    next: Cell<usize>,
}

impl Drop for Cursor {
    fn drop(&mut self) {
        LAST.set(None);
        self.leave_page();
    }
}

thread_local! {
    /// The record that the thread used last. Most holds are brief, so it is likely vacant again.
    static LAST: Cell<Option<&'static Record>> = const { Cell::new(None) };
    static CURSOR: Cursor = const { Cursor { page: Cell::new(None), next: Cell::new(RECORDS) } };
}

/// A vacant record that no other thread opens.
#[inline(always)]
pub(super) fn vacant() -> Option<&'static Record> {
    LAST.get().filter(|last| last.is_vacant()).or_else(find_vacant)
}

#[inline(never)]
fn find_vacant() -> Option<&'static Record> {
    let found = CURSOR.try_with(Cursor::advance).ok().flatten();
    LAST.set(found);
    found
}

impl Cursor {
    #[inline]
    fn advance(&self) -> Option<&'static Record> {
        loop {
            if self.next.get() == RECORDS {
                self.turn_page();
            }
            let place = self.next.replace(self.next.get() + 1);
            let record = &TABLE[self.page.get()?].0[place];
            if record.is_vacant() {
                return Some(record);
            }
        }
    }

    #[cold]
    fn turn_page(&self) {
        self.next.set(0);
        if self.page.get().is_some_and(has_room) {
            return;
        }
        self.leave_page();
        // Not `random_below`, whose numbers a seeded run depends on.
        let (used, mut dice) = (USED.load(Relaxed), fastrand::Rng::with_seed(clock::exact()));
        let old = (0..TRIES).take_while(|_| used > 0).map(|_| dice.usize(..used));
        let more = || USED.fetch_update(Relaxed, Relaxed, |it| (it < PAGES).then_some(it + 1)).ok();
        let mut pages = old.chain(std::iter::from_fn(more));
        // Unmodelled: a plain lock, which shows the page's next owner the records that its last opened.
        let take = |&page: &usize| has_room(page) && !TAKEN[page].swap(true, Acquire);
        self.page.set(pages.find(take));
    }

    fn leave_page(&self) {
        if let Some(page) = self.page.take() {
            // Unmodelled: as in `turn_page`.
            TAKEN[page].store(false, Release);
        }
    }
}

fn has_room(page: usize) -> bool {
    TABLE[page].0.iter().filter(|record| record.is_vacant()).nth(ENOUGH - 1).is_some()
}

pub(super) fn records() -> impl Iterator<Item = &'static Record> {
    TABLE[..USED.load(Relaxed)].iter().flat_map(|page| &page.0)
}
