//! What idle workers wait in, and the readiness of descriptors. Nothing here knows of workers or tasks.
//!
//! Descriptors are registered with a few *pollers*, each an epoll or the like, which any worker can
//! poll without waiting. Idle workers wait in the *wait set*. Three things can end that wait: the
//! *bell*, which any thread can ring; the *alarm*, which is a timer; and a poller that has events.
//!
//! A poller that has ended a wait is *unarmed*. The worker that it woke polls it between tasks, so
//! its further events wake nobody, until some worker arms it again.

mod combiner;
mod interest;
#[cfg(all(test, rt_loom))]
mod models;
mod poller;
mod shut_down;
mod state;
mod sys;
mod waiters;

use std::io;
use std::sync::RwLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rt_task::clock::{self, Nanos};

use self::combiner::Combiner;
pub use self::interest::{Interest, Ready};
pub(crate) use self::poller::{EventLimits, Poller, Urgency};
pub use self::shut_down::{is_rt_shutdown_err, shutdown_error};
pub(crate) use self::state::State;
pub use self::state::{Condition, Direction, Report};
pub use self::sys::Source;
pub(crate) use self::sys::{
    IS_ONE_SHOT, LISTENERS, RawSource, SEES_HALF_CLOSE, Token, current_state, never_blocks,
};
use self::sys::{MAX_POLLERS, WaitSet};
pub(crate) use self::waiters::WaiterKey;
use crate::padded::Padded;

/// A bit for each poller.
pub(crate) type PollerSet = u16;

/// It trades contention for a poller against how many there are to visit.
const WORKERS_PER_POLLER: usize = 8;
/// So many consecutive descriptors share a poller, so that a program opens few more than its own.
const DESCRIPTORS_PER_POLLER: usize = 64;

const UNPOISONED: &str = "opening and closing descriptors does not panic";

pub(crate) struct Reactor {
    workers: usize,
    limits: EventLimits,
    /// Parked workers hold the read lock while they wait, so it is written only when there can be
    /// none.
    wait_set: RwLock<Option<WaitSet>>,
    /// Held to open anything. It is true once nothing may be opened any more.
    closed: Mutex<bool>,
    /// Who sets the alarm, and to what it last did. That takes microseconds, so repeats are skipped.
    alarm: CachePadded<(Combiner, AtomicU64)>,
    pub(crate) pollers: Padded<Poller>,
    unarmed: CachePadded<AtomicU16>,
}

impl Reactor {
    /// A reactor with no descriptors yet.
    pub(crate) fn new(workers: usize, limits: EventLimits) -> Self {
        let pollers = workers.div_ceil(WORKERS_PER_POLLER).min(MAX_POLLERS);
        Self {
            workers,
            limits,
            wait_set: RwLock::new(None),
            closed: Mutex::new(false),
            alarm: CachePadded::new((Combiner::default(), AtomicU64::new(Nanos::MAX))),
            pollers: (0..pollers).map(|_| Poller::new(limits.idle).into()).collect(),
            unarmed: CachePadded::default(),
        }
    }

    fn with_wait_set<R>(&self, with: impl FnOnce(&WaitSet) -> R) -> Option<R> {
        self.wait_set.read().expect(UNPOISONED).as_ref().map(with)
    }

    /// Whether the wait set is open. Until then, rings and alarms are lost.
    pub(crate) fn is_open(&self) -> bool {
        self.with_wait_set(|_| ()).is_some()
    }

    pub(crate) fn open(&self) -> io::Result<()> {
        self.open_with(|_| Ok(()))
    }

    fn open_with<R>(&self, more: impl FnOnce(&WaitSet) -> io::Result<R>) -> io::Result<R> {
        let closed = self.closed.lock();
        if *closed {
            return Err(shutdown_error());
        }
        if !self.is_open() {
            *self.wait_set.write().expect(UNPOISONED) =
                Some(WaitSet::new(self.workers, self.limits)?);
        }
        self.with_wait_set(more).expect("it has just been opened")
    }

    /// Opens poller `index`, unless it is open. Without `has_listeners`, nobody may be waiting.
    pub(crate) fn open_poller(&self, index: usize, has_listeners: bool) -> io::Result<usize> {
        let poller = &self.pollers[index];
        if !poller.is_open() {
            self.open_with(|set| poller.open(|| set.open_selector(index, has_listeners)))?;
        }
        Ok(index)
    }

    /// Opens the poller that `source` belongs with or, if the OS refuses that one, the first.
    pub(crate) fn poller_for(&self, source: Option<RawSource>) -> io::Result<usize> {
        let index = source.unwrap_or(0) as usize / DESCRIPTORS_PER_POLLER % self.pollers.len();
        self.open_poller(index, true).or_else(|_| self.open_poller(0, true))
    }

    #[inline]
    pub(crate) fn poller(&self, index: usize) -> &Poller {
        &self.pollers[index]
    }

    /// The first poller after `index`, going round, that has descriptors.
    #[inline]
    pub(crate) fn poller_after(&self, index: usize) -> Option<usize> {
        (index + 1..self.pollers.len()).chain(0..=index).find(|&at| self.pollers[at].is_used())
    }

    /// A descriptor that is readable when a wait would end.
    #[cfg(unix)]
    pub(crate) fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        self.open_with(WaitSet::descriptor)
    }

    /// Ends one wait, or else the next. Rings that come close together may end only one.
    pub(crate) fn ring(&self) {
        self.with_wait_set(WaitSet::ring);
    }

    /// Has one wait end at `time()`. With `None` the alarm stays as it is. If calls race, one
    /// thread evaluates its own `time` for all of them, so every caller must pass the same
    /// function.
    pub(crate) fn set_alarm(&self, time: impl Fn() -> Option<Nanos>) {
        let (setters, alarm) = &*self.alarm;
        setters.run(|| {
            let Some(time) = time() else { return };
            let due = Some(time).filter(|&time| time != Nanos::MAX);
            // A time that has passed is set again, as its event may have been taken already.
            if time != alarm.load(Relaxed) || due.is_some_and(|due| due <= clock::exact()) {
                self.with_wait_set(|set| {
                    rt_task::as_overhead(|| set.set_alarm(due));
                    alarm.store(time, Relaxed);
                });
            }
        });
    }

    /// Takes what has happened, waiting for something if `block` is set. Returns the pollers that
    /// have events, and are now unarmed.
    pub(crate) fn wait(&self, block: bool) -> PollerSet {
        let pollers = self.with_wait_set(|set| set.wait(block)).unwrap_or(0);
        if pollers != 0 {
            self.unarmed.fetch_or(pollers, Relaxed);
        }
        pollers
    }

    /// Lets every poller end a wait again. A worker that a poller has woken calls this before it
    /// stops polling.
    #[inline]
    pub(crate) fn arm(&self) {
        if self.unarmed.load(Relaxed) != 0 {
            let unarmed = self.unarmed.swap(0, Relaxed);
            self.with_wait_set(|set| members(unarmed).for_each(|poller| set.arm(poller)));
        }
    }

    /// Makes every operation on a descriptor, pending or new, fail.
    pub(crate) fn shut_down(&self) {
        *self.closed.lock() = true;
        self.pollers.iter().for_each(|poller| poller.shut_down());
    }

    /// Closes the descriptors, once nobody waits any more.
    pub(crate) fn close(&self) {
        *self.wait_set.write().expect(UNPOISONED) = None;
        self.pollers.iter().for_each(|poller| poller.close());
    }
}

pub(crate) fn members(pollers: PollerSet) -> impl Iterator<Item = usize> {
    (0..(PollerSet::BITS - pollers.leading_zeros()) as usize)
        .filter(move |at| pollers >> at & 1 != 0)
}
