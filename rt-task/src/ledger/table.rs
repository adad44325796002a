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

/// The page that a thread has.
struct Cursor {
    page: Cell<Option<usize>>,
    /// With no page, how many more holds go unrecorded before the thread looks for one again.
    skips: Cell<usize>,
}

impl Drop for Cursor {
    fn drop(&mut self) {
        REST.set(&[]);
        self.leave_page();
    }
}

thread_local! {
    /// The thread's page, from the record that it used last. Most holds are brief, so that one is
    /// likely vacant again.
    static REST: Cell<&'static [Record]> = const { Cell::new(&[]) };
    static CURSOR: Cursor = const { Cursor { page: Cell::new(None), skips: Cell::new(0) } };
}

/// A vacant record that no other thread opens.
#[inline(always)]
pub(super) fn vacant() -> Option<&'static Record> {
    REST.get().first().filter(|last| last.is_vacant()).or_else(find_vacant)
}

#[inline(never)]
fn find_vacant() -> Option<&'static Record> {
    let mut rest = REST.get();
    loop {
        match rest.split_first() {
            Some((first, _)) if first.is_vacant() => break REST.set(rest),
            Some((_, others)) => rest = others,
            None => rest = next_page()?,
        }
    }
    rest.first()
}

#[cold]
fn next_page() -> Option<&'static [Record]> {
    REST.set(&[]);
    let page = CURSOR.try_with(|cursor| {
        match cursor.skips.get().checked_sub(1) {
            Some(left) => cursor.skips.set(left),
            None => cursor.turn_page(),
        }
        cursor.page.get()
    });
    Some(&TABLE[page.ok()??].0)
}

impl Cursor {
    fn turn_page(&self) {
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
        self.skips.set(if self.page.get().is_some() { 0 } else { RECORDS });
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
