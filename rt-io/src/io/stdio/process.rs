//! The streams' state, which each process has one of, and the hook into `exit`.

use std::io::Result;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rt_task::PerProcess;

use super::input::SharedStdin;
use super::output::{self, SharedOutput};
use crate::sys::stdio::{CLOSED, threads_run_at_exit};

#[derive(Default)]
pub(super) struct StdioState {
    pub(super) input: SharedStdin,
    /// By [`OutputStream`](super::output::OutputStream).
    pub(super) outputs: [SharedOutput; 2],
}

/// This process's streams. A forked child has new ones: what its parent had read or accepted stays
/// the parent's, with the threads and locks that went with it.
pub(super) fn streams() -> &'static StdioState {
    static STREAMS: PerProcess<StdioState> = PerProcess::new();
    STREAMS.get_or_init(StdioState::default)
}

/// As in the standard library, a closed stream is empty and takes everything.
pub(super) fn if_closed(result: Result<usize>, count: usize) -> Result<usize> {
    match result {
        Err(error) if error.raw_os_error() == Some(CLOSED) => Ok(count),
        result => result,
    }
}

/// Has the process's exit wait for accepted output, where the system allows that.
pub(super) fn drain_at_exit() {
    extern "C" fn at_exit() {
        if threads_run_at_exit() {
            rt_task::contain(output::drain_before_exit);
        }
    }
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: `at_exit` does not unwind, and libc runs it before it unloads this code.
        unsafe { libc::atexit(at_exit) };
    }
}
