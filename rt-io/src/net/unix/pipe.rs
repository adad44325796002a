//! Pipes, anonymous or named (FIFOs). Making an end outside a runtime panics.
//!
//! Unlike a socket, a pipe with no reader raises `SIGPIPE` when it is written to. A Rust program
//! ignores that signal unless told otherwise, and sees a `BrokenPipe` error.

#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use rt_core::driver::Readiness;

use super::pipe_fd::PipeFd;
use crate::io::Interest;
use crate::runtime::with_runtime;
use crate::sys::net as sys;

/// Makes an anonymous pipe.
#[track_caller]
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (reader, writer) = io::pipe()?;
    let [writer, reader] = [OwnedFd::from(writer), reader.into()].map(File::from);
    Ok((Sender::adopt(writer, false)?, Receiver::adopt(reader, false)?))
}

/// How to open a FIFO.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read_write: bool,
    unchecked: bool,
}

impl OpenOptions {
    /// With every option off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the FIFO for both reading and writing, which Linux allows. A sender then opens before
    /// there is a reader, and a receiver waits for the next writer where it would have read the end.
    pub fn read_write(&mut self, value: bool) -> &mut Self {
        self.read_write = value;
        self
    }

    /// Skips the check that the file is a FIFO.
    pub fn unchecked(&mut self, value: bool) -> &mut Self {
        self.unchecked = value;
        self
    }

    /// Opens the reading end. Reads wait for a first writer. Another kind of file is `InvalidInput`.
    #[track_caller]
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        Receiver::from_file_unchecked(self.open(path.as_ref(), true, self.read_write)?)
    }

    /// Opens the writing end. With no reader, that is `ENXIO`. Another kind of file is `InvalidInput`.
    #[track_caller]
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        Sender::from_file_unchecked(self.open(path.as_ref(), self.read_write, true)?)
    }

    fn open(&self, path: &Path, read: bool, write: bool) -> io::Result<File> {
        let mut options = fs::OpenOptions::new();
        let file = options.read(read).write(write).custom_flags(libc::O_NONBLOCK).open(path)?;
        if !self.unchecked {
            require(is_pipe(&file)?, "not a pipe")?;
        }
        Ok(file)
    }
}

fn is_pipe(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.file_type().is_fifo())
}

fn require(holds: bool, cause: &'static str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::new(io::ErrorKind::InvalidInput, cause)) }
}

/// The writing end of a pipe. The reader sees the end when the last one is dropped or shut down.
///
/// `shutdown` closes the descriptor. Writes, waits and conversions then fail with `BrokenPipe`, and
/// `as_fd` and `as_raw_fd` panic.
pub struct Sender {
    io: Readiness<PipeFd>,
}

/// The reading end of a pipe.
pub struct Receiver {
    io: Readiness<PipeFd>,
}

macro_rules! end {
    ($end:ident, $wait:ident and $poll:ident for $interest:ident, $wrong_mode:ident, $cause:literal) => {
        descriptor!($end(PipeFd));

        impl $end {
            /// Takes over this end of a pipe, and makes it non-blocking. Anything else is
            /// `InvalidInput`.
            #[track_caller]
            pub fn from_file(file: File) -> io::Result<Self> {
                require(is_pipe(&file)?, "not a pipe")?;
                require(sys::status_flags(&file)? & libc::O_ACCMODE != libc::$wrong_mode, $cause)?;
                Self::adopt(file, false)
            }

            /// [`from_file`](Self::from_file), for a descriptor.
            #[track_caller]
            pub fn from_owned_fd(owned_fd: OwnedFd) -> io::Result<Self> {
                Self::from_file(owned_fd.into())
            }

            /// Takes over a file of any kind, and makes it non-blocking.
            #[track_caller]
            pub fn from_file_unchecked(file: File) -> io::Result<Self> {
                let is_socket = file.metadata()?.file_type().is_socket();
                Self::adopt(file, is_socket)
            }

            #[track_caller]
            pub(crate) fn adopt(file: File, is_socket: bool) -> io::Result<Self> {
                let (end, interest) = (PipeFd::new(file, is_socket)?, Interest::$interest);
                let io = with_runtime(|rt| Readiness::polled_if_possible(rt, end, interest))?;
                Ok(Self { io })
            }

            /// [`from_file_unchecked`](Self::from_file_unchecked), for a descriptor.
            #[track_caller]
            pub fn from_owned_fd_unchecked(owned_fd: OwnedFd) -> io::Result<Self> {
                Self::from_file_unchecked(owned_fd.into())
            }

            /// Takes the descriptor out of its runtime, and makes it blocking, as a child process
            /// would expect it.
            pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
                self.io.into_inner().into_fd(false)
            }

            /// Takes the descriptor out of its runtime, and leaves it non-blocking.
            pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
                self.io.into_inner().into_fd(true)
            }

            /// Calls `f` if the pipe has been reported ready, and otherwise gives `WouldBlock`.
            ///
            /// `f` should give `WouldBlock` only if its system call did. The pipe then counts as
            /// not ready until its next event.
            pub fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
                self.io.try_io(Interest::$interest, |_| f())
            }

            waits!($wait and $poll for $interest);
        }
    };
}

end!(Sender, writable and poll_write_ready for WRITABLE, O_RDONLY, "not open for writing");
end!(Receiver, readable and poll_read_ready for READABLE, O_WRONLY, "not open for reading");
writer!(Sender, |sender| sender.io.close().close());
reader!(Receiver);
