//! User values whose panics have nobody to go to.
//!
//! A panic in a destructor that an unwind runs aborts the process. So the runtime never lets one of
//! these be dropped by an unwind of its own making.

#![forbid(unsafe_code)]

use std::any::Any;
use std::mem;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The payload of a panic.
pub(crate) type Panic = Box<dyn Any + Send>;

/// Runs user code, such as a waker or a destructor, whose panic has nobody to go to.
#[inline]
pub fn contain(run: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
        discard(panic);
    }
}

/// A payload's destructor may panic with another, and so on without end. The last of a few is leaked.
#[cold]
fn discard(panic: Panic) {
    let drop_one = |panic: Panic, _| catch_unwind(AssertUnwindSafe(|| drop(panic))).err();
    mem::forget((0..8).try_fold(panic, drop_one));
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
