//! Children on Unix.

mod exit;
mod mask;
mod orphans;

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;

pub(crate) use self::exit::{Watch, wait};
pub(crate) use self::orphans::adopt as abandon;
pub(crate) use crate::net::unix::pipe::{Receiver, Sender};

/// What has been added to a command, to give its children a clean start.
#[derive(Debug, Default)]
pub(crate) struct Preparation {
    /// Whether the command has the hook that clears the signal mask.
    unblocks_signals: bool,
}

impl Preparation {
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

macro_rules! child_ends {
    ($($end:ident),*) => {$(
        impl $end {
            /// Takes over a child's stream, which may be any kind of descriptor.
            #[track_caller]
            pub(crate) fn from_stream(stream: impl Into<OwnedFd>) -> io::Result<Self> {
                Self::from_owned_fd_unchecked(stream.into())
            }

            /// Takes over a child's stream that is known to be a pipe.
            pub(crate) fn from_pipe(stream: impl Into<OwnedFd>) -> io::Result<Self> {
                Self::adopt(stream.into().into(), false)
            }

            /// The descriptor, as the standard library's streams expect it.
            pub(crate) fn into_stream(self) -> io::Result<OwnedFd> {
                self.into_blocking_fd()
            }
        }
    )*};
}

child_ends!(Receiver, Sender);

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
