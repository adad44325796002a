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
            /// Takes over the pipe of a child that the standard library spawned.
            ///
            /// # Panics
            /// Outside a runtime.
            #[track_caller]
            pub fn from_std(inner: std::process::$name) -> Result<Self> {
                Ok(Self { pipe: $end::from_owned_fd(inner.into())? })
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
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.pipe.as_fd()
            }
        }

        impl AsRawFd for $name {
            fn as_raw_fd(&self) -> RawFd {
                self.pipe.as_raw_fd()
            }
        }
    };
}

child_pipe! {
    /// The pipe to a child's standard input. Drop it for the child to see the end: `shutdown` does
    /// not close it.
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
