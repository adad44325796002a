//! What is known of one descriptor, and who waits to know more.
//!
//! The poller is edge-triggered, so an event that is forgotten never comes again. Three rules keep it:
//!
//! 1. The word counts events, and readiness is cleared only if the count is still the one that was
//!    read before the operation that blocked. A later event survives, and the operation is retried.
//! 2. An event updates the word and then takes the waiters' lock. A waiter takes the lock and then
//!    reads the word. So either the waiter sees the event, or the event finds the waiter.
//! 3. Write events may be turned off while the word says writable. Whoever clears that decides again
//!    afterwards, and each decision reads the word under one lock, so the last is the right one.

#![forbid(unsafe_code)]

#[cfg(all(test, not(rt_loom)))]
mod tests;

use std::task::Waker;

use rt_task::loom::Mutex;
use rt_task::loom::atomic::AtomicU64;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

use super::interest::{Interest, Ready};
use super::waiters::{WaiterKey, Waiters};

// The word's low byte is a `Ready`, with two more bits that never leave this module: no read, or no
// write, has blocked yet, so one is worth trying before the first event.
const UNTRIED_READ: u8 = 1 << 6;
const UNTRIED_WRITE: u8 = 1 << 7;
const SHUT_DOWN: u64 = 1 << 8;
/// A short read proves nothing. It is never cleared.
const READ_UNTIL_BLOCKED: u64 = 1 << 9;
const ONE_EVENT: u64 = 1 << 10;

/// Which way a system call moves data.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Direction {
    /// From the descriptor.
    Read,
    /// To the descriptor.
    Write,
}

/// When an operation is worth trying. If it gives `WouldBlock`, all of that is disproved, a hang-up
/// included, as when a FIFO is reopened.
///
/// A [`Direction`] is for an operation that is known to be a system call on the descriptor, which may
/// be tried before any event. An [`Interest`] is for anyone's closure.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    met_by: u8,
}

impl From<Direction> for Condition {
    #[inline]
    fn from(direction: Direction) -> Self {
        let met_by = match direction {
            Direction::Read => Interest::READABLE.satisfied_by().0 | UNTRIED_READ,
            Direction::Write => Interest::WRITABLE.satisfied_by().0 | UNTRIED_WRITE,
        };
        Self { met_by }
    }
}

impl From<Interest> for Condition {
    #[inline]
    fn from(interest: Interest) -> Self {
        Self { met_by: interest.satisfied_by().0 }
    }
}

impl Condition {
    /// The states that meet it.
    #[inline]
    pub(crate) fn states(self) -> Ready {
        Ready(self.met_by) & Ready::ALL
    }

    /// The key under which a `poll` method leaves its waker, since it has no future to keep a key
    /// of its own in.
    #[inline]
    pub(crate) fn shared_key(self) -> WaiterKey {
        if self.states().is_writable() { WaiterKey::WRITER } else { WaiterKey::READER }
    }
}

/// A descriptor's readiness at one moment, as far as it meets some condition.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    word: u64,
    condition: Condition,
}

impl Report {
    /// The states that were asked about, and held.
    #[inline]
    pub fn ready(self) -> Ready {
        Ready(self.word as u8) & self.condition.states()
    }

    #[inline]
    pub(crate) fn is_met(self) -> bool {
        self.word as u8 & self.condition.met_by != 0
    }

    #[inline]
    pub(crate) fn is_shut_down(self) -> bool {
        self.word & SHUT_DOWN != 0
    }

    #[inline]
    pub(crate) fn asked(self) -> Ready {
        self.condition.states()
    }

    /// This report with `ERROR` added to what was asked, if the descriptor then had an error that
    /// was not asked about.
    #[inline]
    pub(crate) fn with_unasked_error(self) -> Option<Self> {
        let condition = Condition { met_by: self.condition.met_by | Ready::ERROR.0 };
        (Ready(self.word as u8) - self.asked()).is_error().then_some(Self { condition, ..self })
    }

    #[inline]
    pub(crate) fn without(self, states: Ready) -> Self {
        Self { word: self.word & !u64::from(states.0), ..self }
    }

    /// Whether a read can stop short with more to tell: an end, an error, data past an urgent mark,
    /// or another message.
    #[inline]
    pub(crate) fn reads_stop_early(self) -> bool {
        self.word & (READ_UNTIL_BLOCKED | u64::from((Ready::ERROR | Ready::PRIORITY).0)) != 0
    }
}

pub(crate) struct State {
    word: AtomicU64,
    waiters: Mutex<Waiters>,
}

impl State {
    /// It starts out as `ready`. If `hopeful`, system calls are tried without waiting for an event.
    pub(crate) fn new(hopeful: bool, ready: Ready) -> Self {
        let untried = if hopeful { UNTRIED_READ | UNTRIED_WRITE } else { 0 };
        Self { word: AtomicU64::new((untried | ready.0).into()), waiters: Mutex::default() }
    }

    pub(crate) fn distrust_short_reads(&self) {
        self.word.fetch_or(READ_UNTIL_BLOCKED, Relaxed);
    }

    #[inline]
    pub(crate) fn report(&self, condition: Condition) -> Report {
        // Acquire: an operation that follows must see what caused each event that is counted here.
        Report { word: self.word.load(Acquire), condition }
    }

    /// Forgets what `report` said, but for `keep`, unless there has been an event since (rule 1).
    #[inline]
    pub(crate) fn clear(&self, report: Report, keep: Ready) {
        let stale = report.word & u64::from(report.condition.met_by & !keep.0);
        let cleared = |word| (word ^ report.word < ONE_EVENT).then_some(word & !stale);
        let _ = self.word.fetch_update(Relaxed, Relaxed, cleared);
    }

    /// `interest`, less writing while that is known to be possible (rule 3).
    pub(crate) fn still_to_watch(&self, interest: Interest) -> Interest {
        let writable = self.word.load(Relaxed) as u8 & Ready::WRITABLE.0 != 0;
        interest.remove(Interest::WRITABLE).filter(|_| writable).unwrap_or(interest)
    }

    /// Leaves `waker` under `key`, or returns false if there is no need to wait (rule 2).
    pub(crate) fn wait(&self, condition: Condition, key: &mut WaiterKey, waker: &Waker) -> bool {
        let own = waker.clone();
        let mut waiters = self.waiters.lock();
        let report = Report { word: self.word.load(Relaxed), condition };
        if report.is_met() || report.is_shut_down() {
            return false;
        }
        let replaced = waiters.put(key, condition.met_by, own);
        drop(waiters);
        drop(replaced);
        true
    }

    /// Gives up the waker under `key`, if it is still there.
    pub(crate) fn cancel(&self, key: WaiterKey) {
        let waker = self.waiters.lock().take(key);
        drop(waker);
    }

    /// Records an event, and adds to `wakers` those that it is for.
    pub(crate) fn record(&self, ready: Ready, wakers: &mut Vec<Waker>) {
        // An end is reported once, and a wait for urgent data may clear it before a reader has seen it.
        let ended = if ready.is_read_closed() { READ_UNTIL_BLOCKED } else { 0 };
        let bits = u64::from(ready.0) | ended;
        let counted = |word: u64| Some(word.wrapping_add(ONE_EVENT) | bits);
        _ = self.word.fetch_update(Release, Relaxed, counted);
        self.waiters.lock().take_matching(ready.0, wakers);
    }

    /// Makes every wait end, now and from now on.
    pub(crate) fn shut_down(&self, wakers: &mut Vec<Waker>) {
        self.word.fetch_or(SHUT_DOWN, Relaxed);
        self.waiters.lock().take_matching(u8::MAX, wakers);
    }
}
