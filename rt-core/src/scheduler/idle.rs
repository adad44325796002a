//! Which workers are searching for work, and which are parked.
//!
//! A *searcher* is a worker that has no tasks and is looking for some. The first few workers to
//! park are *listeners*: they wait in the [reactor](crate::reactor), where a socket, its timer (the
//! *alarm*) or its wake-up event (the *bell*) can wake one. The rest are *sleepers*, each on a
//! futex of its own.
//!
//! # Why no wake-up is lost
//!
//! A thread that makes work publishes it, passes the fence in [`Idle::notify`], and reads `counts`. A
//! worker that stops looking writes `counts`, passes the fence in [`Idle::park`] or
//! [`Idle::stop_searching`], and looks for work once more. Of two such fences one comes first, so
//! either the maker sees the new counts or the worker sees the work. The maker wakes a parked worker
//! unless it sees a searcher, whose own last look is then still to come. If it sees neither, every
//! worker is running tasks, and looks at the injection queue after every few.
//!
//! A notifier cannot choose which listener wakes. It leaves a *token* and rings the bell. Whichever
//! listener wakes next takes the token, and rings again if there is another, since two rings can
//! merge into one.
//!
//! # Waking one worker
//!
//! A pinned task needs its own worker. [`Idle::notify_worker`] reads that worker's `is_parked` in place
//! of `counts`, by the same argument. If the worker is a listener it is *summoned*: the bell is rung, and
//! any other listener that leaves rings it again. Until the summoned one has left no worker becomes a
//! listener, so one of at most two rings reaches it.
//!
//! # Why someone listens
//!
//! A worker parks as a sleeper only while there are listeners. Each of those later leaves, and either
//! parks as a listener again or finds work. Then, if it sees sleepers and no listener, it wakes one.

#![forbid(unsafe_code)]

mod sleepers;
#[cfg(all(test, not(rt_loom)))]
mod tests;

use std::task::Waker;

use crossbeam_utils::CachePadded;
use rt_task::loom::Mutex;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use rt_task::loom::atomic::{AtomicBool, AtomicU64, fence};

use self::sleepers::Sleepers;
use crate::padded::Padded;
use crate::reactor::LISTENERS;

// The units of three counts in one word. A worker that has been notified counts as a searcher.
const LISTENER: u64 = 1;
const SEARCHER: u64 = 1 << 8;
const SLEEPER: u64 = 1 << 36;

fn listeners(counts: u64) -> u64 {
    counts % SEARCHER
}

fn searchers(counts: u64) -> u64 {
    counts % SLEEPER / SEARCHER
}

fn parked(counts: u64) -> u64 {
    listeners(counts) + counts / SLEEPER
}

pub(crate) struct Idle {
    /// Written only as workers run out of work or find some. Busy workers only read it.
    counts: CachePadded<AtomicU64>,
    /// Whether each worker is counted as a searcher. Whoever clears a flag lowers the count.
    searching: Padded<AtomicBool>,
    /// Whether each worker is parked, and has not been notified by name. It is written under the lock.
    is_parked: Padded<AtomicBool>,
    /// The counts of parked workers change only under this lock.
    parked: CachePadded<Mutex<Parked>>,
}

#[derive(Default)]
struct Parked {
    sleepers: Sleepers,
    tokens: u64,
    /// The listeners that have been notified by name, and have not left.
    summoned: Vec<usize>,
}

/// How a worker is parked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Listener,
    Sleeper,
}

/// What to do to wake a worker that has been made a searcher.
#[must_use]
pub(crate) enum WakeUp {
    Ring,
    Sleeper(Waker),
}

impl Idle {
    pub(crate) fn new(workers: usize) -> Self {
        let flags = || (0..workers).map(|_| CachePadded::new(AtomicBool::new(false))).collect();
        Self {
            counts: CachePadded::new(AtomicU64::new(0)),
            searching: flags(),
            is_parked: flags(),
            parked: CachePadded::default(),
        }
    }

    /// After publishing work: picks a parked worker to fetch it, unless `wanted` are searching.
    #[inline]
    pub(crate) fn notify(&self, wanted: u64) -> Option<WakeUp> {
        fence(SeqCst);
        self.wake_if(|counts| searchers(counts) < wanted && parked(counts) > 0)
    }

    /// After publishing work that only `worker` can do: has it woken, if it is parked. It counts as
    /// parked until it leaves, as if an event had woken it.
    #[inline]
    pub(crate) fn notify_worker(&self, worker: usize) -> Option<WakeUp> {
        fence(SeqCst);
        let is_parked = || self.is_parked[worker].load(Relaxed);
        let mut parked = is_parked().then(|| self.parked.lock()).filter(|_| is_parked())?;
        self.is_parked[worker].store(false, Relaxed);
        Some(match parked.sleepers.waker_of(worker) {
            Some(waker) => WakeUp::Sleeper(waker.clone()),
            None => {
                parked.summoned.push(worker);
                WakeUp::Ring
            }
        })
    }

    /// For a worker that has found work: picks a sleeper to wake if no listener is left.
    #[inline]
    pub(crate) fn replace_listener(&self) -> Option<WakeUp> {
        self.wake_if(|counts| listeners(counts) == 0 && parked(counts) > 0)
    }

    #[inline]
    fn wake_if(&self, is_needed: impl Fn(u64) -> bool) -> Option<WakeUp> {
        let is_needed = || is_needed(self.counts.load(Relaxed));
        let mut parked = is_needed().then(|| self.parked.lock()).filter(|_| is_needed())?;
        // Listeners go last, as each that leaves may have to be replaced.
        let (was, wake_up) = match parked.sleepers.pop() {
            Some((worker, waker)) => {
                self.is_parked[worker].store(false, Relaxed);
                (SLEEPER, WakeUp::Sleeper(waker))
            }
            None => (LISTENER, WakeUp::Ring),
        };
        parked.tokens += u64::from(was == LISTENER);
        self.counts.fetch_add(SEARCHER.wrapping_sub(was), Relaxed);
        Some(wake_up)
    }

    #[inline]
    pub(crate) fn parked(&self) -> u64 {
        parked(self.counts.load(Relaxed))
    }

    /// Counts `worker` as a searcher, and returns how many there are.
    pub(crate) fn start_searching(&self, worker: usize) -> u64 {
        if !self.searching[worker].load(Relaxed) {
            self.counts.fetch_add(SEARCHER, Relaxed);
            self.mark_searching(worker);
        }
        searchers(self.counts.load(Relaxed))
    }

    /// Call it after raising the count, so that whoever clears the flag cannot lower the count
    /// first.
    fn mark_searching(&self, worker: usize) {
        // Unmodelled: this orders two read-modify-writes, which loom never reorders.
        self.searching[worker].store(true, Release);
    }

    fn unmark_searching(&self, worker: usize) -> bool {
        let flag = &self.searching[worker];
        // Unmodelled: as for `mark_searching`.
        flag.load(Relaxed) && flag.swap(false, Acquire)
    }

    /// Stops counting `worker` as a searcher; a rescuer may do this for it. If that leaves none,
    /// this returns true, and the caller must look for work and [`notify`](Self::notify) if it sees any.
    #[must_use]
    pub(crate) fn stop_searching(&self, worker: usize) -> bool {
        let last = self.unmark_searching(worker)
            && searchers(self.counts.fetch_sub(SEARCHER, Relaxed)) == 1;
        if last {
            fence(SeqCst);
        }
        last
    }

    /// Announces that `worker` will wait. It must then look for work once more. A sleeper is woken
    /// through `waker`.
    pub(crate) fn park(&self, worker: usize, waker: impl FnOnce() -> Waker) -> Role {
        let mut parked = self.parked.lock();
        self.is_parked[worker].store(true, Relaxed);
        let has_room = listeners(self.counts.load(Relaxed)) + parked.tokens < LISTENERS;
        let (role, unit) = if has_room && parked.summoned.is_empty() {
            (Role::Listener, LISTENER)
        } else {
            parked.sleepers.push(worker, waker());
            (Role::Sleeper, SLEEPER)
        };
        let searcher = if self.unmark_searching(worker) { SEARCHER } else { 0 };
        self.counts.fetch_add(unit.wrapping_sub(searcher), Relaxed);
        drop(parked);
        fence(SeqCst);
        role
    }

    /// Makes a parked `worker` a searcher, whether or not it was notified. Returns a ring of the
    /// bell if another listener is still owed one.
    pub(crate) fn unpark(&self, worker: usize, role: Role) -> Option<WakeUp> {
        let mut parked = self.parked.lock();
        self.is_parked[worker].store(false, Relaxed);
        parked.summoned.retain(|&other| other != worker);
        let still_parked = match role {
            Role::Listener if parked.tokens == 0 => Some(LISTENER),
            Role::Listener => {
                parked.tokens -= 1;
                None
            }
            Role::Sleeper => parked.sleepers.remove(worker).map(|_| SLEEPER),
        };
        if let Some(unit) = still_parked {
            self.counts.fetch_add(SEARCHER.wrapping_sub(unit), Relaxed);
        }
        self.mark_searching(worker);
        let is_owed = parked.tokens > 0 || !parked.summoned.is_empty();
        (role == Role::Listener && is_owed).then_some(WakeUp::Ring)
    }
}
