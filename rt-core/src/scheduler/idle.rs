//! Which workers search for work, which sleep, and which sleeper keeps watch.
//!
//! # Why no wake-up is lost
//!
//! A thread that makes work publishes it, passes the fence in [`Idle::call`], and reads `counts`. A
//! worker that stops looking writes `counts`, passes the fence in [`Idle::lie_down`] or
//! [`Idle::stop_searching`], and looks for work once more. Of two such fences one comes first, so
//! either the maker sees the new counts or the worker sees the work. The maker wakes a sleeper
//! unless it sees a searcher, whose own last look is then still to come. If it sees neither, every
//! worker is running tasks, and looks at the injection queue after each batch.
//!
//! # The watch
//!
//! Whenever one worker is awake and another asleep, one sleeper is the watcher, and wakes on a
//! timer to look for a stuck worker. Methods that appoint or dismiss it return its index, and the
//! caller then brings its alarm into line with [`Idle::is_watcher`].

#![forbid(unsafe_code)]

#[cfg(all(test, not(rt_loom)))]
mod tests;

use crossbeam_utils::CachePadded;
use rt_task::loom::Mutex;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use rt_task::loom::atomic::{AtomicBool, AtomicU64, fence};

const SEARCHER: u64 = 1;
const SLEEPER: u64 = 1 << 32;

fn searchers(counts: u64) -> u64 {
    counts % SLEEPER
}

pub(crate) struct Idle {
    /// Written only as workers run out of work or find some. Busy workers only read it.
    counts: CachePadded<AtomicU64>,
    /// Whether each worker is counted as a searcher. Whoever clears a flag lowers the count.
    searching: Box<[CachePadded<AtomicBool>]>,
    beds: CachePadded<Mutex<Beds>>,
}

struct Beds {
    /// The last to lie down is called first: its caches are the warmest.
    sleepers: Vec<usize>,
    watcher: Option<usize>,
}

impl Beds {
    /// Removes the sleeper at `place`, and returns a newly appointed watcher.
    fn vacate(&mut self, place: usize) -> Option<usize> {
        let worker = self.sleepers.remove(place);
        if self.watcher.is_some_and(|watcher| watcher != worker) {
            return None;
        }
        self.watcher = self.sleepers.first().copied();
        self.watcher
    }
}

/// A sleeper that has been made a searcher, and must now be woken.
#[must_use]
pub(crate) struct Call {
    pub(crate) worker: usize,
    pub(crate) new_watcher: Option<usize>,
}

impl Idle {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            counts: CachePadded::new(AtomicU64::new(0)),
            searching: (0..workers).map(|_| CachePadded::new(AtomicBool::new(false))).collect(),
            beds: CachePadded::new(Mutex::new(Beds { sleepers: Vec::new(), watcher: None })),
        }
    }

    /// After publishing work: picks a sleeper to fetch it, unless some worker is searching.
    #[inline]
    pub(crate) fn call(&self) -> Option<Call> {
        fence(SeqCst);
        if self.needs_a_searcher() { self.call_sleeper() } else { None }
    }

    #[inline]
    fn needs_a_searcher(&self) -> bool {
        let counts = self.counts.load(Relaxed);
        searchers(counts) == 0 && counts >= SLEEPER
    }

    fn call_sleeper(&self) -> Option<Call> {
        let mut beds = self.beds.lock();
        if !self.needs_a_searcher() {
            return None;
        }
        let place = beds.sleepers.iter().rposition(|&worker| Some(worker) != beds.watcher);
        let place = place.unwrap_or(0);
        let worker = beds.sleepers[place];
        self.counts.fetch_sub(SLEEPER - SEARCHER, Relaxed);
        self.mark_searching(worker);
        Some(Call { worker, new_watcher: beds.vacate(place) })
    }

    pub(crate) fn awake(&self) -> u64 {
        self.searching.len() as u64 - self.counts.load(Relaxed) / SLEEPER
    }

    /// Counts `worker` as a searcher, and returns how many there are.
    pub(crate) fn start_searching(&self, worker: usize) -> u64 {
        if !self.searching[worker].load(Relaxed) {
            self.counts.fetch_add(SEARCHER, Relaxed);
            self.mark_searching(worker);
        }
        searchers(self.counts.load(Relaxed))
    }

    /// Follows the rise of the count, so that whoever clears the flag cannot lower it sooner.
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
    /// this returns true, and the caller must look for work and [`call`](Self::call) if it sees any.
    #[must_use]
    pub(crate) fn stop_searching(&self, worker: usize) -> bool {
        let last = self.unmark_searching(worker)
            && searchers(self.counts.fetch_sub(SEARCHER, Relaxed)) == 1;
        if last {
            fence(SeqCst);
        }
        last
    }

    /// Announces that `worker` will sleep. It must then look for work once more.
    ///
    /// If it is the last one awake, this returns the watcher, who is dismissed if `end_watch` is set.
    /// Otherwise the watcher finds out at its next round, which is cheaper if work resumes soon.
    #[must_use]
    pub(crate) fn lie_down(&self, worker: usize, end_watch: bool) -> Option<usize> {
        let mut beds = self.beds.lock();
        beds.sleepers.push(worker);
        let searcher = if self.unmark_searching(worker) { SEARCHER } else { 0 };
        self.counts.fetch_add(SLEEPER - searcher, Relaxed);
        let unneeded = if beds.sleepers.len() < self.searching.len() {
            beds.watcher.get_or_insert(worker);
            None
        } else {
            beds.watcher.take_if(|_| end_watch).or(beds.watcher)
        };
        drop(beds);
        fence(SeqCst);
        unneeded
    }

    /// Ends `worker`'s sleep, if a call has not, and returns a newly appointed watcher.
    #[must_use]
    pub(crate) fn get_up(&self, worker: usize) -> Option<usize> {
        let mut beds = self.beds.lock();
        let place = beds.sleepers.iter().rposition(|&sleeper| sleeper == worker)?;
        self.counts.fetch_sub(SLEEPER, Relaxed);
        beds.vacate(place)
    }

    /// What a sleeper that has stirred should do. A watcher with nobody to watch is dismissed.
    pub(crate) fn duty(&self, worker: usize) -> Duty {
        let mut beds = self.beds.lock();
        if !beds.sleepers.contains(&worker) {
            return Duty::Search;
        }
        let all_asleep = beds.sleepers.len() == self.searching.len();
        beds.watcher.take_if(|&mut watcher| watcher == worker && all_asleep);
        if beds.watcher == Some(worker) { Duty::Watch } else { Duty::Sleep }
    }

    pub(crate) fn is_watcher(&self, worker: usize) -> bool {
        self.beds.lock().watcher == Some(worker)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Duty {
    /// It has been called.
    Search,
    Watch,
    Sleep,
}
