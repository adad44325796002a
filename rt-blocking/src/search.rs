//! Counts the threads that are searching for work, so that a job wakes a thread only when none is.
//!
//! # Why no job is left behind
//!
//! The rule: *while the queue holds a job, a searcher exists, or some thread is about to check for
//! one.* A searcher is a thread that was [`Searcher::Notified`] and has not reached the queue yet,
//! or the one that is [`Searcher::Spinning`].
//!
//! - A submitter pushes, fences ([`Search::after_push`]) and reads the count. If there is no
//!   searcher it notifies a thread.
//! - A searcher that stops lowers the count, fences ([`Search::stop`]) and reads the queue. If jobs
//!   remain and there is no other searcher it notifies a thread, *before* it runs its own job.
//!
//! One of the two fences comes first. So either the submitter sees that the search has stopped, or
//! the searcher sees the job. A thread that goes from one job straight to the next is no searcher:
//! it only shortens the queue, which cannot break the rule, and it never writes here.
//!
//! Closing is the same argument, with the fence in [`Search::close`]: either the closer sees the
//! job, or the submitter sees `CLOSED`, and whichever does decides whether the job is cancelled.
//!
//! # Why it is not the scheduler's
//!
//! rt-core's `scheduler::idle` uses the same pair of fences, but shares no state with this: it has
//! a fixed set of workers, each with a flag, and counts those that are parked in order to wake one.
//! Here a searcher may be a thread that does not exist yet, or that the cap does not allow, so the
//! count is raised first and a thread is found afterwards.

use crossbeam_utils::CachePadded;
use rt_task::loom::atomic::Ordering::{Relaxed, SeqCst};
use rt_task::loom::atomic::{AtomicUsize, fence};

/// The roles in which a thread counts as searching. Each one's value is what it adds to the word.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Searcher {
    /// Woken or spawned to look at the queue. At the cap, the role waits for a thread to come free.
    Notified = 4,
    /// Out of work, and watching the queue for a moment before it sleeps.
    Spinning = 2,
}

const CLOSED: usize = 1;

/// One word: `CLOSED`, plus the value of each searcher's role.
pub(crate) struct Search(CachePadded<AtomicUsize>);

impl Search {
    pub(crate) fn new() -> Self {
        Self(AtomicUsize::new(0).into())
    }

    /// Orders a push before the caller's next look at the word.
    pub(crate) fn after_push(&self) {
        fence(SeqCst);
    }

    /// Takes [`Searcher::Notified`] if nobody is searching. The caller must find a thread to hand
    /// it to.
    pub(crate) fn try_notify(&self) -> bool {
        let notify = |word| (word & !CLOSED == 0).then_some(word | Searcher::Notified as usize);
        self.0.fetch_update(Relaxed, Relaxed, notify).is_ok()
    }

    /// Takes one more [`Searcher::Notified`], unless `wanted` threads are on their way already.
    pub(crate) fn try_notify_more(&self, wanted: usize) -> bool {
        const NOTIFIED: usize = Searcher::Notified as usize;
        let notify = |word| (word / NOTIFIED < wanted).then_some(word + NOTIFIED);
        self.0.fetch_update(Relaxed, Relaxed, notify).is_ok()
    }

    /// Takes [`Searcher::Spinning`] if it is free.
    pub(crate) fn try_spin(&self) -> bool {
        self.0.fetch_or(Searcher::Spinning as usize, Relaxed) & Searcher::Spinning as usize == 0
    }

    /// Gives up `role`. The caller must look at the queue afterwards.
    pub(crate) fn stop(&self, role: Searcher) {
        self.0.fetch_sub(role as usize, Relaxed);
        fence(SeqCst);
    }

    /// The caller must then cancel the queued jobs that the cap has no room for.
    pub(crate) fn close(&self) {
        self.0.fetch_or(CLOSED, Relaxed);
        fence(SeqCst);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.load(Relaxed) & CLOSED != 0
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::{Search, Searcher};

    #[test]
    fn a_thread_is_notified_only_while_nobody_searches() {
        let search = Search::new();
        for closed in [false, true] {
            assert!(search.try_notify() && !search.try_notify());
            assert!(search.try_spin() && !search.try_spin());
            search.stop(Searcher::Notified);
            assert!(!search.try_notify());
            search.stop(Searcher::Spinning);
            assert_eq!(search.is_closed(), closed);
            search.close();
        }
    }

    #[test]
    fn no_more_threads_are_on_their_way_than_are_wanted() {
        let search = Search::new();
        assert!(search.try_spin());
        assert_eq!((0..10).filter(|_| search.try_notify_more(3)).count(), 3);
        search.stop(Searcher::Notified);
        assert!(!search.try_notify_more(2) && search.try_notify_more(3));
    }
}
