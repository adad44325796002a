//! Wakers that are gathered under a lock and woken after it.
#![forbid(unsafe_code)]

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::task::Waker;
use std::thread;

/// Enough that a usual crowd never makes the vector grow, and small enough to allocate quickly.
const FIRST_CAPACITY: usize = 32;

/// Wakes its wakers, in order, when it is dropped.
#[derive(Default)]
pub(crate) struct Wakes {
    /// Most operations serve one waiter, which then needs no allocation.
    first: Option<Waker>,
    rest: Option<Vec<Waker>>,
}

impl Wakes {
    #[inline]
    pub(crate) fn push(&mut self, waker: Waker) {
        match self.first {
            None => self.first = Some(waker),
            Some(_) => self.push_further(waker),
        }
    }

    #[inline(never)]
    fn push_further(&mut self, waker: Waker) {
        self.rest.get_or_insert_with(|| Vec::with_capacity(FIRST_CAPACITY)).push(waker);
    }

    /// Takes over the wakers of `other`.
    pub(crate) fn append(&mut self, other: &mut Self) {
        let rest = other.rest.take().into_iter().flatten();
        other.first.take().into_iter().chain(rest).for_each(|waker| self.push(waker));
    }
}

impl Drop for Wakes {
    #[inline]
    fn drop(&mut self) {
        match (self.first.take(), self.rest.take()) {
            (None, none) => mem::forget(none),
            (Some(only), None) => only.wake(),
            (Some(first), Some(rest)) => wake_each(first, rest),
        }
    }
}

/// One waker's panic must not cost the others their wake-up, so it is held back until the end.
fn wake_each(first: Waker, rest: Vec<Waker>) {
    let mut panic = None;
    for waker in [first].into_iter().chain(rest) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| waker.wake())) {
            panic.get_or_insert(payload);
        }
    }
    if let Some(payload) = panic.filter(|_| !thread::panicking()) {
        panic::resume_unwind(payload);
    }
}
