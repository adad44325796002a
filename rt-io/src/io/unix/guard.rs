//! A report that a descriptor is ready, and the means to say that it no longer is.

#![forbid(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;

use rt_core::driver::{Ready, Report};

use super::AsyncFd;

/// A report that an [`AsyncFd`] is ready. Dropping it leaves the descriptor ready.
#[derive(Debug)]
#[must_use = "unless readiness is cleared when an operation blocks, the next wait ends at once"]
pub struct AsyncFdReadyGuard<'a, T: AsRawFd> {
    pub(super) fd: &'a AsyncFd<T>,
    pub(super) report: Report,
}

/// An [`AsyncFdReadyGuard`] that can change the descriptor's owner.
#[derive(Debug)]
#[must_use = "unless readiness is cleared when an operation blocks, the next wait ends at once"]
pub struct AsyncFdReadyMutGuard<'a, T: AsRawFd> {
    pub(super) fd: &'a mut AsyncFd<T>,
    pub(super) report: Report,
}

/// The operation of a guard's `try_io` would have blocked, and readiness has been cleared.
#[derive(Debug)]
pub struct TryIoError(());

macro_rules! guard {
    ($guard:ident, $lent:ty, $($lifetime:lifetime)?) => {
        impl<'a, T: AsRawFd> $guard<'a, T> {
            /// The states that were reported, less those that this guard has cleared.
            pub fn ready(&self) -> Ready {
                self.report.ready()
            }

            /// Makes the next wait last until a new event. Call it only after `WouldBlock`.
            ///
            /// An event later than this guard is not cleared, and neither is a hang-up that still holds.
            pub fn clear_ready(&mut self) {
                self.clear_ready_matching(Ready::ALL);
            }

            /// [`clear_ready`](Self::clear_ready), for only those states that are in `ready`.
            pub fn clear_ready_matching(&mut self, ready: Ready) {
                self.fd.readiness.clear(&mut self.report, ready);
            }

            /// Does nothing, but tells the reader that the descriptor is meant to stay ready.
            pub fn retain_ready(&mut self) {}

            /// Calls `f`. If that gives `WouldBlock`, clears readiness, even a hang-up, and returns an
            /// error, after which the caller should wait again.
            pub fn try_io<R>(
                &mut self,
                f: impl FnOnce($lent) -> io::Result<R>,
            ) -> Result<io::Result<R>, TryIoError> {
                match f(self.fd) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        self.fd.readiness.disprove(&mut self.report);
                        Err(TryIoError(()))
                    }
                    result => Ok(result),
                }
            }

            /// What was reported ready.
            pub fn get_ref(&self) -> &$($lifetime)? AsyncFd<T> {
                self.fd
            }

            /// The descriptor's owner.
            pub fn get_inner(&self) -> &$($lifetime)? T {
                self.fd.get_ref()
            }
        }
    };
}

guard!(AsyncFdReadyGuard, &'a AsyncFd<T>, 'a);
guard!(AsyncFdReadyMutGuard, &mut AsyncFd<T>,);

impl<T: AsRawFd> AsyncFdReadyMutGuard<'_, T> {
    /// What was reported ready, to change.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.fd
    }

    /// The descriptor's owner, to change.
    pub fn get_inner_mut(&mut self) -> &mut T {
        self.fd.get_mut()
    }
}
