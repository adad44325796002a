//! Our end of a pipe to a child, which the reactor watches as it does any other pipe.

use std::io;
use std::os::fd::OwnedFd;

pub(super) use crate::net::unix::pipe::{Receiver, Sender};

macro_rules! child_ends {
    ($($end:ident),*) => {$(
        impl $end {
            /// Takes over a child's stream, which may be any kind of descriptor.
            #[track_caller]
            pub(super) fn from_stream(stream: impl Into<OwnedFd>) -> io::Result<Self> {
                Self::from_owned_fd_unchecked(stream.into())
            }

            /// Takes over a child's stream that is known to be a pipe.
            pub(super) fn from_pipe(stream: impl Into<OwnedFd>) -> io::Result<Self> {
                Self::adopt(stream.into().into(), false)
            }

            /// The descriptor, as the standard library's streams expect it.
            pub(super) fn into_stream(self) -> io::Result<OwnedFd> {
                self.into_blocking_fd()
            }
        }
    )*};
}

child_ends!(Receiver, Sender);
