//! Children on Unix.

mod exit;
mod mask;
mod orphans;

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;

pub(crate) use self::exit::{ExitWatch, wait};
pub(crate) use self::orphans::adopt as abandon;

/// The `pre_exec` hooks that have been added to a command.
#[derive(Debug, Default)]
pub(crate) struct SpawnHooks {
    /// Whether the command has the hook that clears the signal mask.
    unblocks_signals: bool,
}

impl SpawnHooks {
    pub(crate) fn before_spawn(&mut self, command: &mut Command) {
        orphans::retry();
        // A hook costs a `fork` of the whole address space, so add it only where it has work to do.
        if mask::blocks_signals() {
            self.unblock_signals(command);
        }
    }

    pub(crate) fn unblock_signals(&mut self, command: &mut Command) {
        if !std::mem::replace(&mut self.unblocks_signals, true) {
            mask::unblock_signals_in(command);
        }
    }
}

/// A descriptor that becomes readable when the process ends.
#[cfg(all(target_os = "linux", not(rt_portable)))]
fn pidfd(pid: u32) -> io::Result<OwnedFd> {
    use std::os::fd::{FromRawFd, RawFd};

    // SAFETY: the call takes no pointer, and what it returns is a new descriptor that nobody owns.
    unsafe {
        match libc::syscall(libc::SYS_pidfd_open, pid as libc::pid_t, 0) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd as RawFd)),
        }
    }
}

#[cfg(not(all(target_os = "linux", not(rt_portable))))]
fn pidfd(_: u32) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
