//! Who is looking for work, so that a job wakes a thread only when nobody is.
//!
//! # Why no job is left behind
//!
//! The rule: *while the queue holds a job, a searcher exists, or some thread is about to check for
//! one.* There are two searchers at most: one thread that was [`Role::Called`] and has not arrived
//! yet, and one that is [`Role::Spinning`].
//!
//! - A submitter pushes, fences ([`Search::after_push`]) and reads the word. If there is no
//!   searcher it calls one.
//! - A searcher that stops clears its bit, fences ([`Search::stop`]) and reads the queue. If jobs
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
use rt_task::loom::atomic::{AtomicU8, fence};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Woken or started for the queue's sake. At the cap, the role waits for a thread to come free.
    Called = 1,
    /// Out of work, and watching the queue for a moment before it sleeps.
    Spinning = 2,
}

const SEARCHING: u8 = Role::Called as u8 | Role::Spinning as u8;
const CLOSED: u8 = 4;

pub(crate) struct Search(CachePadded<AtomicU8>);

impl Search {
    pub(crate) fn new() -> Self {
        Self(AtomicU8::new(0).into())
    }

    /// Orders a push before the caller's next look at the word.
    pub(crate) fn after_push(&self) {
        fence(SeqCst);
    }

    /// Takes [`Role::Called`] if nobody is searching. The caller must find a thread to hand it to.
    pub(crate) fn try_call(&self) -> bool {
        let call = |word| (word & SEARCHING == 0).then_some(word | Role::Called as u8);
        self.0.try_update(Relaxed, Relaxed, call).is_ok()
    }

    /// Takes [`Role::Spinning`] if it is free.
    pub(crate) fn try_spin(&self) -> bool {
        self.0.fetch_or(Role::Spinning as u8, Relaxed) & Role::Spinning as u8 == 0
    }

    /// Gives up `role`. The caller must look at the queue afterwards.
    pub(crate) fn stop(&self, role: Role) {
        self.0.fetch_and(!(role as u8), Relaxed);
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
