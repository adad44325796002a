//! User values whose panics have nobody to go to.
//!
//! A panic in a destructor that an unwind runs aborts the process. So the runtime never lets one of
//! these be dropped by an unwind of its own making.

#![forbid(unsafe_code)]

use std::ops::Deref;
use std::task::Waker;

use crate::{contain, is_task_waker};

/// Wakes `waker` and drops it, and contains a panic in either.
#[inline]
pub fn wake_contained(waker: Waker) {
    if is_task_waker(&waker) { contain(|| waker.wake()) } else { wake_foreign(waker) }
}

/// A panic in `Waker::wake` would drop the waker as it unwinds.
#[inline(never)]
fn wake_foreign(waker: Waker) {
    contain(|| waker.wake_by_ref());
    contain(|| drop(waker));
}

/// A value whose destructor's panic is [contained](contain).
#[derive(Debug)]
pub struct Contained<T>(Option<T>);

const PRESENT: &str = "the value is taken only with its wrapper";

impl<T> Contained<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    /// Gives the value back.
    pub fn into_inner(mut self) -> T {
        self.0.take().expect(PRESENT)
    }
}

impl<T> Deref for Contained<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect(PRESENT)
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        contain(|| drop(self.0.take()));
    }
}
