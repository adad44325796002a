//! Task ids.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{Priority, SpawnSite};

/// Names a task. No two tasks in a process have the same id; their order means nothing.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Id(NonZeroU64);

/// What names a task or a blocking job in a report.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct TaskInfo {
    /// Its id.
    pub id: Id,
    /// Where it comes from.
    pub site: SpawnSite,
    /// Its priority.
    pub priority: Priority,
}

/// Ids that a thread takes at once, so that a spawn writes no shared memory.
const BLOCK: u64 = 1 << 12;

static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);

crate::loom::thread_local! {
    /// A multiple of `BLOCK` when the thread's block is used up.
    static NEXT: Cell<u64> = const { Cell::new(0) };
}

impl Id {
    /// The id as a number, which is never 0.
    #[inline]
    pub fn as_u64(self) -> u64 {
        self.0.get()
    }

    /// Which run of consecutive ids this is from. One thread gave out the whole run, so a table that
    /// is sharded by it is seldom contended.
    #[doc(hidden)]
    pub fn block(self) -> u64 {
        self.0.get() / BLOCK
    }

    pub(crate) fn from_u64(id: u64) -> Option<Self> {
        NonZeroU64::new(id).map(Self)
    }

    /// An id that no task has or will have, but the one that it is made for.
    #[doc(hidden)]
    #[inline]
    pub fn next() -> Self {
        NEXT.with(|next| {
            let mut id = next.get();
            if id.is_multiple_of(BLOCK) {
                id = NEXT_BLOCK.fetch_add(BLOCK, Relaxed) + 1;
            }
            next.set(id + 1);
            Self(NonZeroU64::new(id).expect("ids skip the multiples of a block"))
        })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
