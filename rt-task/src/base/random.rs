//! The thread's source of scheduling choices.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

thread_local! {
    /// Zero until first used.
    static STATE: Cell<u64> = const { Cell::new(0) };
    static SEEDED: Cell<bool> = const { Cell::new(false) };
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

/// Runs `run` with this thread's numbers drawn from `state`, which is then left where they got to.
/// The same `state` always gives the same numbers.
pub fn with_seed<R>(state: &mut u64, run: impl FnOnce() -> R) -> R {
    struct Restore<'a>(&'a mut u64, u64, bool);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            *self.0 = !STATE.replace(self.1);
            SEEDED.set(self.2);
        }
    }
    // Inverted, so that 0 is a seed. The one that cannot be told from "unused" becomes its neighbour.
    let outer = STATE.replace((!*state).max(1));
    let _restore = Restore(state, outer, SEEDED.replace(true));
    run()
}

/// Makes this thread's numbers follow from a seed until it is dropped. Unlike [`with_seed`], it leaves
/// the order of tasks alone.
#[derive(Debug)]
#[must_use = "the seed holds only while the guard lives"]
pub struct Reseeded(u64);

impl Reseeded {
    /// The same `seed` always gives the same numbers.
    pub fn new(seed: u64) -> Self {
        Self(STATE.replace(seed.max(1)))
    }
}

impl Drop for Reseeded {
    fn drop(&mut self) {
        STATE.set(self.0);
    }
}

/// Whether this thread is inside [`with_seed`], where schedulers pick their next task at random.
#[inline]
pub fn is_seeded() -> bool {
    SEEDED.get()
}
