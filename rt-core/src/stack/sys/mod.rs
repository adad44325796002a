//! Naming a thread, and taking its stack from another.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "no_signals.rs")]
mod system;

use std::cell::Cell;

pub(super) use self::system::sample;
#[cfg(unix)]
pub use self::system::stack_signal;
use self::system::thread_id;

/// A thread, as the OS knows it. It is safe to use after the thread has ended.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct OsThread(pub(crate) usize);

impl OsThread {
    #[inline]
    pub(crate) fn current() -> Self {
        thread_local! {
            /// With the process that it was read in, since a forked child's thread has another id.
            static KNOWN: Cell<(u32, usize)> = const { Cell::new((0, 0)) };
        }
        let process = rt_task::generation();
        if KNOWN.get().0 != process {
            KNOWN.set((process, thread_id()));
        }
        Self(KNOWN.get().1)
    }
}
