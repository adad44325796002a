//! One selector and the descriptors that are registered with it. No thread waits in it, so its
//! lock is held only for a system call, and never across a waker.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rt_task::budget::{Wait, waking_as};

use super::interest::Interest;
use super::shut_down::shutdown_error;
use super::state::State;
use super::sys::{
    EVENTS_PER_SOURCE, IS_POLLED_WHEN_EMPTY, RawSource, Registry, Selector, Sources, Token,
};
use crate::probes::unstable::PollerCounters;

/// A table with room for no more than this is not worth shrinking after a burst.
const KEPT_ROOM: usize = 1024;

/// The most events to take from the kernel at once.
#[derive(Clone, Copy)]
pub(crate) struct EventLimits {
    pub(crate) idle: usize,
    pub(crate) busy: Option<usize>,
}

/// Why a worker polls.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    /// It has nothing else to run, and so waits its turn at the poller.
    Idle,
    /// It has other tasks, and leaves the poller to whoever is at it.
    Busy,
}

pub(crate) struct Poller {
    /// The most events that an idle worker takes at once.
    batch: usize,
    /// Hints that spare the lock: whether there is a table, and whether it has descriptors.
    is_open: AtomicBool,
    is_used: AtomicBool,
    table: CachePadded<Mutex<Option<Table>>>,
    /// Written under the table's lock.
    pub(crate) counters: CachePadded<PollerCounters>,
}

struct Table {
    sources: Sources,
    selector: Selector,
    /// Tokens are never reused, so a late event cannot reach another descriptor.
    by_token: HashMap<Token, Arc<State>, BuildHasherDefault<Spread>>,
    next_token: usize,
    is_shut_down: bool,
}

/// Hashes a token. They are consecutive, and nobody outside chooses them, so one product will do.
#[derive(Default)]
struct Spread(u64);

impl Hasher for Spread {
    fn write_usize(&mut self, token: usize) {
        self.0 = (token as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a token hashes as one `usize`");
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Poller {
    pub(super) fn new(batch: usize) -> Self {
        Self {
            batch,
            is_open: false.into(),
            is_used: false.into(),
            table: CachePadded::default(),
            counters: CachePadded::default(),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Whether it has descriptors, so that polling is worth a system call.
    #[inline]
    pub(super) fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// Opens it, unless it is open.
    pub(super) fn open(&self, selector: impl FnOnce() -> io::Result<Selector>) -> io::Result<()> {
        let mut table = self.table.lock();
        if table.is_none() {
            *table = Some(Table {
                sources: Sources::default(),
                selector: selector()?,
                by_token: HashMap::default(),
                next_token: 0,
                is_shut_down: false,
            });
            self.is_open.store(true, Relaxed);
        }
        Ok(())
    }

    pub(crate) fn add(
        &self,
        source: RawSource,
        interest: Interest,
        state: &Arc<State>,
    ) -> io::Result<Token> {
        self.insert(state, |table, token| {
            table.sources.add(table.selector.registry(), source, token, interest)
        })
    }

    /// Adds a source that registers itself.
    #[cfg_attr(target_family = "wasm", expect(dead_code))]
    pub(crate) fn add_with(
        &self,
        state: &Arc<State>,
        register: impl FnOnce(&Registry, Token) -> io::Result<()>,
    ) -> io::Result<Token> {
        self.insert(state, |table, token| register(table.selector.registry(), token))
    }

    fn insert(
        &self,
        state: &Arc<State>,
        register: impl FnOnce(&mut Table, Token) -> io::Result<()>,
    ) -> io::Result<Token> {
        let mut table = self.table.lock();
        let table =
            table.as_mut().filter(|table| !table.is_shut_down).ok_or_else(shutdown_error)?;
        let token = Token(table.next_token);
        register(table, token)?;
        table.next_token += 1;
        self.counters.registered.add(1);
        if table.by_token.is_empty() {
            self.is_used.store(true, Relaxed);
        }
        table.by_token.insert(token, Arc::clone(state));
        Ok(token)
    }

    /// Replaces the interest. Whatever of it holds already is reported again.
    pub(crate) fn change(&self, source: RawSource, token: Token, interest: Interest) {
        if let Some(Table { sources, selector, .. }) = &mut *self.table.lock() {
            sources.change(selector.registry(), source, token, interest);
        }
    }

    /// `source` is `None` for one that registered itself.
    pub(crate) fn remove(&self, source: Option<RawSource>, token: Token) {
        let mut table = self.table.lock();
        self.counters.deregistered.add(1);
        let Some(Table { sources, selector, by_token, .. }) = &mut *table else { return };
        if let Some(source) = source {
            sources.remove(selector.registry(), source, token);
        }
        by_token.remove(&token);
        if by_token.capacity() > KEPT_ROOM.max(8 * by_token.len()) {
            by_token.shrink_to(2 * by_token.len());
        }
        if by_token.is_empty() && !IS_POLLED_WHEN_EMPTY {
            self.is_used.store(false, Relaxed);
        }
    }

    /// Wakes the tasks whose descriptors are ready.
    pub(crate) fn poll(&self, urgency: Urgency) {
        let guard = match urgency {
            Urgency::Idle => Some(self.table.lock()),
            Urgency::Busy => self.table.try_lock(),
        };
        let Some(mut guard) = guard else { return };
        let Some(Table { selector, by_token, .. }) = &mut *guard else { return };
        let mut wakers = Vec::new();
        // If no task is woken, an idle worker concludes that nothing has happened, and a paused
        // clock then jumps. So it reads on past full batches that wake nobody, until every
        // descriptor could have been reported.
        let most_events = EVENTS_PER_SOURCE * by_token.len();
        let more_batches = if urgency == Urgency::Idle { most_events / self.batch } else { 0 };
        for _ in 0..=more_batches {
            let is_full = selector.select(urgency, |token, ready| {
                if let Some(state) = by_token.get(&token) {
                    self.counters.ready.add(1);
                    state.record(ready, &mut wakers);
                }
            });
            if !wakers.is_empty() || !is_full {
                break;
            }
        }
        drop(guard);
        wake_all(wakers);
    }

    /// Makes every operation, pending or new, fail.
    pub(super) fn shut_down(&self) {
        let mut wakers = Vec::new();
        if let Some(table) = &mut *self.table.lock() {
            table.is_shut_down = true;
            table.by_token.values().for_each(|state| state.shut_down(&mut wakers));
        }
        wake_all(wakers);
    }

    pub(super) fn close(&self) {
        *self.table.lock() = None;
    }
}

fn wake_all(wakers: Vec<Waker>) {
    waking_as(Wait::Io, || wakers.into_iter().for_each(rt_task::wake_contained));
}
