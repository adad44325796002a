//! Starting a child with no signal blocked.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};

fn no_signals() -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: the set is plain integers, all zero, and valid for the write.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        set.assume_init()
    }
}

/// Whether this thread blocks any signal.
pub(super) fn blocks_signals() -> bool {
    /// No system numbers a signal higher.
    const LAST: libc::c_int = 128;
    let mut blocked = no_signals();
    // SAFETY: the set is valid. With no new mask, the first call only fills it in.
    unsafe {
        libc::pthread_sigmask(libc::SIG_SETMASK, null(), &mut blocked);
        (1..=LAST).any(|signal| libc::sigismember(&blocked, signal) == 1)
    }
}

/// Makes each child of `command` unblock every signal before it runs its program.
pub(super) fn unblock_signals_in(command: &mut Command) {
    let none = no_signals();
    // SAFETY: the closure makes one async-signal-safe call, with a valid set.
    unsafe {
        command.pre_exec(move || match libc::sigprocmask(libc::SIG_SETMASK, &none, null_mut()) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    };
}
