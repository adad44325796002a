//! The standard streams.
//!
//! Other processes share their descriptors, so they cannot be made non-blocking. They are used
//! under the standard library's locks, and so keep in step with `print!` and `std::io::stdin`.

mod input;
mod output;
mod process;

use std::fmt;
use std::io::{self, Result};
use std::pin::Pin;
use std::task::{Context, Poll};

use self::input::StdinReader;
use self::output::{OutputStream, OutputWriter};
use super::{AsyncRead, AsyncWrite, ReadBuf};

macro_rules! standard_stream {
    ($(#[$doc:meta])* $open:ident -> $stream:ident, $inner:ty = $new:expr) => {
        $(#[$doc])*
        pub fn $open() -> $stream {
            $stream { std: io::$open(), inner: $new }
        }

        #[doc = concat!("A handle to a standard stream, from [`", stringify!($open), "`].")]
        pub struct $stream {
            std: io::$stream,
            inner: $inner,
        }

        impl_as_file!($stream, |stream| stream.std);

        impl fmt::Debug for $stream {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.std.fmt(f)
            }
        }
    };
}

standard_stream! {
    /// The process's standard input. Every handle reads the same stream.
    ///
    /// A read that has begun cannot be stopped. If its future or its handle is dropped, the bytes go
    /// to the next read on any handle. It waits on a thread that belongs to no runtime, and so holds
    /// up neither a shutdown nor the process's exit.
    stdin -> Stdin, StdinReader = StdinReader::new()
}

standard_stream! {
    /// The process's standard output. Every handle writes to the same stream.
    ///
    /// Writes reach the OS whole, in the order in which they were accepted, even after a drop or a
    /// shutdown. `flush` waits for those of every handle. Bytes that the OS refuses are kept, and
    /// each later write or flush fails until they are written.
    ///
    /// On Windows, `process::exit` does not wait for accepted writes, so `flush` before it.
    stdout -> Stdout, OutputWriter = OutputWriter::new(OutputStream::Stdout)
}

standard_stream! {
    /// The process's standard error. It is written as [`stdout`] is.
    stderr -> Stderr, OutputWriter = OutputWriter::new(OutputStream::Stderr)
}

impl AsyncRead for Stdin {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        self.inner.poll_read(cx, buf)
    }
}

macro_rules! outputs {
    ($($stream:ident),*) => {$(
        impl AsyncWrite for $stream {
            #[inline]
            fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                self.inner.poll_write(cx, buf)
            }

            #[inline]
            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.inner.poll_flush(cx)
            }

            #[inline]
            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.poll_flush(cx)
            }
        }
    )*};
}

outputs!(Stdout, Stderr);
