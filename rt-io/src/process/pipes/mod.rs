//! The pipes to a child's standard streams.

#![forbid(unsafe_code)]

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::io::{Error, Result};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use self::os::{Receiver, Sender};
use crate::io::delegate::delegate;
use crate::io::{AsyncRead, AsyncWrite, ReadBuf};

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
            /// Takes over a stream of the standard library's. On Unix it is made non-blocking, and may
            /// be a pipe, a socket or any other descriptor. A regular file is used on the calling thread.
            ///
            /// # Panics
            /// On Unix, outside a runtime.
            #[track_caller]
            pub fn from_std(inner: std::process::$name) -> Result<Self> {
                Ok(Self { pipe: $end::from_stream(inner)? })
            }

            /// [`from_std`](Self::from_std), for what is known to be a pipe.
            pub(super) fn from_pipe(inner: std::process::$name) -> Result<Self> {
                Ok(Self { pipe: $end::from_pipe(inner)? })
            }

            /// The descriptor, in blocking mode again.
            #[cfg(unix)]
            pub fn into_owned_fd(self) -> Result<std::os::fd::OwnedFd> {
                self.pipe.into_stream()
            }

            /// The handle, which is open for overlapped I/O. Bytes that a dropped read had fetched
            /// are lost.
            #[cfg(windows)]
            pub fn into_owned_handle(self) -> Result<std::os::windows::io::OwnedHandle> {
                self.pipe.into_stream()
            }
        }

        impl $role for $name {
            delegate!($role to pipe);
        }

        /// For another child to use, as in a shell's pipeline. On Windows, bytes that a dropped read had
        /// fetched are lost.
        impl TryInto<Stdio> for $name {
            type Error = Error;

            fn try_into(self) -> Result<Stdio> {
                Ok(std::process::$name::from(self.pipe.into_stream()?).into())
            }
        }

        impl_as_file!($name, |stream| stream.pipe);
    };
}

child_pipe! {
    /// The pipe to a child's standard input. The child sees the end when it is dropped or shut down.
    ///
    /// After `shutdown`, writes and conversions fail with `BrokenPipe`, and borrowing its
    /// descriptor or handle panics.
    ///
    /// On Windows it is written as a file is: a write is accepted and goes on in the background, and
    /// the next write or `flush` gives its error. The runtime's shutdown waits until the child has taken
    /// that write, or has closed its end.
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
