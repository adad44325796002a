//! Lets the owner of something that others seldom visit do without read-modify-writes.
//!
//! Unlike a [`Biased`](super::Biased) gate it keeps nobody out, and knows nothing of threads: the owner is
//! whoever its user says, and falls back on atomic operations of its own.
//!
//! 1. Only the owner calls `begin`, `end` and `alone`. `begin` and `intrude` are called under one
//!    lock, which a visitor holds for its whole visit.
//! 2. The owner works alone by "set `inside`, light barrier, check `secluded`". A visitor does "clear
//!    `secluded`, heavy barrier, wait for `inside` to clear". At least one of them sees the other.

#![forbid(unsafe_code)]

use super::barrier;
use super::spin::wait_until_clear;
use crate::loom::atomic::AtomicBool;
use crate::loom::atomic::Ordering::{Acquire, Relaxed, Release};

/// Whether an owner is working alone, and the means to stop it from outside.
#[derive(Default)]
pub struct Seclusion {
    secluded: AtomicBool,
    inside: AtomicBool,
}

impl Seclusion {
    /// Whether it has begun, and not ended since.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.secluded.load(Relaxed)
    }

    /// For the owner, under the visitors' lock. It does nothing while intrusions are too frequent.
    pub fn begin(&self) {
        if barrier::is_affordable() {
            self.secluded.store(true, Relaxed);
        }
    }

    /// For an owner that expects visitors, and so spares them the heavy barrier.
    pub fn end(&self) {
        self.secluded.store(false, Release);
    }

    /// Runs `work` if no visitor can come meanwhile. It must be brief, and must not panic.
    #[inline(always)]
    pub fn alone<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        if !self.is_on() {
            return None;
        }
        self.inside.store(true, Relaxed);
        barrier::light();
        let result = self.is_on().then(work);
        self.inside.store(false, Release);
        result
    }

    /// For a visitor, under the lock. All that the owner did alone happens before this returns.
    pub fn intrude(&self) {
        if self.secluded.load(Acquire) {
            self.secluded.store(false, Relaxed);
            barrier::heavy();
            wait_until_clear(&self.inside);
        }
    }
}
