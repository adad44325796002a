//! The thread's source of scheduling choices.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

thread_local! {
    /// Zero until first used.
    static STATE: Cell<u64> = const { Cell::new(0) };
}

/// A number in `0..bound`, cheap enough for every `select!`, and not fit for cryptography.
#[inline]
pub fn random_below(bound: u32) -> u32 {
    let mut generator = fastrand::Rng::with_seed(match STATE.get() {
        0 => fresh_seed(),
        state => state,
    });
    let bits = generator.u64(..) >> 32;
    STATE.set(generator.get_seed());
    ((bits * u64::from(bound)) >> 32) as u32
}

#[cold]
fn fresh_seed() -> u64 {
    RandomState::new().hash_one(())
}
