//! The pipes to a child's standard streams.

#![forbid(unsafe_code)]

use std::io::{Error, Result};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::io::delegate::delegate;
use crate::io::{AsyncRead, AsyncWrite, ReadBuf};
use crate::net::unix::pipe::{Receiver, Sender};

macro_rules! child_pipe {
    ($(#[$doc:meta])* $name:ident($end:ident): $role:ident) => {
        pin_project! {
            $(#[$doc])*
            #[derive(Debug)]
            pub struct $name {
                #[pin]
                pipe: $end,
            }
        }

        impl $name {
            /// Takes over a stream of the standard library's, and makes it non-blocking. It may be a
            /// pipe, a socket or any other descriptor. A regular file is used on the calling thread.
            ///
            /// # Panics
            /// Outside a runtime.
            #[track_caller]
            pub fn from_std(inner: std::process::$name) -> Result<Self> {
                Ok(Self { pipe: $end::from_owned_fd_unchecked(inner.into())? })
            }

            /// [`from_std`](Self::from_std), for what is known to be a pipe.
            pub(super) fn from_pipe(inner: std::process::$name) -> Result<Self> {
                Ok(Self { pipe: $end::adopt(OwnedFd::from(inner).into(), false)? })
            }

            /// The descriptor, in blocking mode again.
            pub fn into_owned_fd(self) -> Result<OwnedFd> {
                self.pipe.into_blocking_fd()
            }
        }

        impl $role for $name {
            delegate!($role to pipe);
        }

        /// For another child to use, as in a shell's pipeline.
        impl TryInto<Stdio> for $name {
            type Error = Error;

            fn try_into(self) -> Result<Stdio> {
                self.into_owned_fd().map(Stdio::from)
            }
        }

        impl AsFd for $name {
            #[track_caller]
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.pipe.as_fd()
            }
        }

        impl AsRawFd for $name {
            #[track_caller]
            fn as_raw_fd(&self) -> RawFd {
                self.pipe.as_raw_fd()
            }
        }
    };
}

child_pipe! {
    /// The pipe to a child's standard input. The child sees the end when it is dropped or shut down.
    ///
    /// After `shutdown`, writes and conversions fail with `BrokenPipe`, and `as_fd` and
    /// `as_raw_fd` panic.
    ChildStdin(Sender): AsyncWrite
}

child_pipe! {
    /// The pipe from a child's standard output.
    ChildStdout(Receiver): AsyncRead
}

child_pipe! {
    /// The pipe from a child's standard error.
    ChildStderr(Receiver): AsyncRead
}
