//! A gate that one thread enters with plain loads and stores, once it has proved to be the only user.
//!
//! Tasks that talk to each other stay on one thread, so most channels are such a case. Any other
//! thread may still come at any time, and needs no help from the owner to get in.
//!
//! 1. `owner` and `streak` change only inside the [`Spin`] gate.
//! 2. A thread that passes it `STREAK` times in a row makes itself the owner, sets `ACTIVE`, and
//!    trades the spin gate for `inside`.
//! 3. The owner enters by "set `inside`, light barrier, check `ACTIVE`". Any other thread passes the
//!    spin gate, and then does "clear `ACTIVE`, heavy barrier, wait for `inside` to clear". The two
//!    barriers act as a pair of fences, so at least one of the threads sees the other.
//! 4. An owner may write `inside` long after `ACTIVE` was cleared, having been descheduled. So there
//!    is never a second owner. The first can become active again.

use std::cell::Cell;
// Nothing is ordered by these, so loom need not see them.
use std::sync::atomic::{AtomicU16, AtomicU32 as ProcessWide};

use crate::loom::atomic::Ordering::{Relaxed, Release};
use crate::loom::atomic::{AtomicBool, AtomicU32};
use crate::loom::const_fn;

use super::spin::{Spin, wait_until_clear};
use super::{Gate, barrier};

/// By now the gate has cost about as much as one heavy barrier. Shorter pays sooner where threads
/// stay put, and wastes more barriers where they do not.
const STREAK: u16 = if cfg!(rt_loom) { 1 } else { 1024 };

const ACTIVE: u32 = 1;
/// The named thread has been active, and so is the owner for good.
const SETTLED: u32 = 2;
/// The unit of a thread's name, in the remaining bits.
const NAME: u32 = 4;
const NOBODY: u32 = 0;
/// What a thread is called until it needs a name. No gate holds this.
const UNNAMED: u32 = !(NAME - 1);

crate::loom::thread_local! {
    static THIS_THREAD: Cell<u32> = const { Cell::new(UNNAMED) };
}

/// The gate that costs its only user none.
pub struct Biased {
    /// The owner or, until there is one, the latest thread to enter.
    owner: AtomicU32,
    /// How many times in a row that thread has passed the spin gate.
    streak: AtomicU16,
    inside: AtomicBool,
    spin: Spin,
}

impl Biased {
    const_fn! {
        #[inline]
        pub(crate) fn new() -> Self {
            Self {
                owner: AtomicU32::new(NOBODY),
                streak: AtomicU16::new(0),
                inside: AtomicBool::new(false),
                spin: Spin::new(),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn is_local(&self) -> bool {
        self.owner.load(Relaxed) == THIS_THREAD.with(Cell::get) | SETTLED | ACTIVE
    }

    #[inline(never)]
    fn enter_shared(&self) -> &AtomicBool {
        let flag = self.spin.enter();
        if self.owner.load(Relaxed) & !SETTLED != THIS_THREAD.with(Cell::get) {
            self.break_streak();
        } else if let streak @ ..STREAK = self.streak.load(Relaxed) + 1 {
            self.streak.store(streak, Relaxed);
        } else {
            return self.activate(flag);
        }
        flag
    }

    /// Takes the flag of the spin gate, and returns the one that the caller now holds.
    #[cold]
    fn activate<'a>(&'a self, spin: &'a AtomicBool) -> &'a AtomicBool {
        self.streak.store(0, Relaxed);
        if !barrier::is_affordable() {
            return spin;
        }
        self.owner.store(self.owner.load(Relaxed) | SETTLED | ACTIVE, Relaxed);
        // An active owner looks only at `inside` to learn that it has already entered.
        self.inside.store(true, Relaxed);
        spin.store(false, Release);
        &self.inside
    }

    fn break_streak(&self) {
        // What the gate guards is probably in another core's cache.
        crate::frame::note_activity(1);
        self.streak.store(0, Relaxed);
        let owner = self.owner.load(Relaxed);
        if owner & ACTIVE != 0 {
            self.owner.store(owner & !ACTIVE, Relaxed);
            crate::as_overhead(barrier::heavy);
            wait_until_clear(&self.inside);
        } else if owner & SETTLED == 0 {
            self.owner.store(name_this_thread().unwrap_or(NOBODY), Relaxed);
        }
    }
}

// SAFETY: by rules 3 and 4 the owner is inside only while no other thread is. What the owner did is
// acquired through `inside`. What others did comes before the owner's own passing of the spin gate,
// at which it set `ACTIVE`.
unsafe impl Gate for Biased {
    #[inline(always)]
    fn enter(&self) -> &AtomicBool {
        // An owner that is already inside must wait, as with any lock.
        if self.is_local() && !self.inside.load(Relaxed) {
            self.inside.store(true, Relaxed);
            barrier::light();
            if self.owner.load(Relaxed) & ACTIVE != 0 {
                return &self.inside;
            }
            // The other thread may read this in place of the store that ended our last entry.
            // Unmodelled: loom's stand-in for the light barrier is a fence, which itself releases.
            self.inside.store(false, Release);
        }
        self.enter_shared()
    }
}

/// Names are never reused. After a billion, new threads go without and so own nothing.
fn name_this_thread() -> Option<u32> {
    static LAST: ProcessWide = ProcessWide::new(NOBODY);
    THIS_THREAD.with(|name| {
        if name.get() == UNNAMED {
            let next = |last| Some(last + NAME).filter(|&next| next != UNNAMED);
            name.set(LAST.try_update(Relaxed, Relaxed, next).ok()? + NAME);
        }
        Some(name.get())
    })
}
