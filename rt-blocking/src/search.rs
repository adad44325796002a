//! Who is looking for work, so that a job wakes a thread only when nobody is.
//!
//! # Why no job is left behind
//!
//! The rule: *while the queue holds a job, a searcher exists, or some thread is about to check for
//! one.* A searcher is a thread that was [`Role::Called`] and has not arrived yet, or the one that
//! is [`Role::Spinning`].
//!
//! - A submitter pushes, fences ([`Search::after_push`]) and reads the word. If there is no
//!   searcher it calls one.
//! - A searcher that stops leaves the word, fences ([`Search::stop`]) and reads the queue. If jobs
//!   remain and there is no other searcher it calls one, *before* it runs its own job.
//!
//! One of the two fences comes first. So either the submitter sees that the search has stopped, or
//! the searcher sees the job. A thread that goes from one job straight to the next is no searcher:
//! it only shortens the queue, which cannot break the rule, and it never writes here.
//!
//! Closing is the same argument, with the fence in [`Search::close`]: either the closer sees the
//! job, or the submitter sees the bit, and whichever does sweeps the queue.

use crossbeam_utils::CachePadded;
use rt_task::loom::atomic::Ordering::{Relaxed, SeqCst};
use rt_task::loom::atomic::{AtomicUsize, fence};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Woken or started for the queue's sake. At the cap, the role waits for a thread to come free.
    Called = 4,
    /// Out of work, and watching the queue for a moment before it sleeps.
    Spinning = 2,
}

const CLOSED: usize = 1;

/// `CLOSED`, plus the role of each searcher.
pub(crate) struct Search(CachePadded<AtomicUsize>);

impl Search {
    pub(crate) fn new() -> Self {
        Self(AtomicUsize::new(0).into())
    }

    /// Orders a push before the caller's next look at the word.
    pub(crate) fn after_push(&self) {
        fence(SeqCst);
    }

    /// Takes [`Role::Called`] if nobody is searching. The caller must find a thread to hand it to.
    pub(crate) fn try_call(&self) -> bool {
        let call = |word| (word & !CLOSED == 0).then_some(word | Role::Called as usize);
        self.0.fetch_update(Relaxed, Relaxed, call).is_ok()
    }

    /// Takes one more [`Role::Called`], unless `wanted` threads are on their way already.
    pub(crate) fn try_call_more(&self, wanted: usize) -> bool {
        const CALLED: usize = Role::Called as usize;
        let call = |word| (word / CALLED < wanted).then_some(word + CALLED);
        self.0.fetch_update(Relaxed, Relaxed, call).is_ok()
    }

    /// Takes [`Role::Spinning`] if it is free.
    pub(crate) fn try_spin(&self) -> bool {
        self.0.fetch_or(Role::Spinning as usize, Relaxed) & Role::Spinning as usize == 0
    }

    /// Gives up `role`. The caller must look at the queue afterwards.
    pub(crate) fn stop(&self, role: Role) {
        self.0.fetch_sub(role as usize, Relaxed);
        fence(SeqCst);
    }

    /// The caller must sweep the queue afterwards.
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
    use super::{Role, Search};

    #[test]
    fn a_thread_is_called_only_while_nobody_searches() {
        let search = Search::new();
        for closed in [false, true] {
            assert!(search.try_call() && !search.try_call());
            assert!(search.try_spin() && !search.try_spin());
            search.stop(Role::Called);
            assert!(!search.try_call());
            search.stop(Role::Spinning);
            assert_eq!(search.is_closed(), closed);
            search.close();
        }
    }

    #[test]
    fn no_more_threads_are_on_their_way_than_are_wanted() {
        let search = Search::new();
        assert!(search.try_spin());
        assert_eq!((0..10).filter(|_| search.try_call_more(3)).count(), 3);
        search.stop(Role::Called);
        assert!(!search.try_call_more(2) && search.try_call_more(3));
    }
}
