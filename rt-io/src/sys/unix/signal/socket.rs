//! Waking a thread from a signal handler through a pair of sockets, since macOS has no unnamed
//! semaphores.

#![forbid(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

pub(crate) struct SignalWakeup {
    sender: UnixStream,
    receiver: UnixStream,
}

impl SignalWakeup {
    pub(crate) fn leak() -> io::Result<&'static Self> {
        let (sender, receiver) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        Ok(Box::leak(Box::new(Self { sender, receiver })))
    }

    /// Async-signal-safe. It fails only if so many posts are pending that one more adds nothing.
    pub(crate) fn post(&self) {
        _ = (&self.sender).write(&[0]);
    }

    /// Waits for a `post`, and consumes those that are pending. An interruption ends the wait early.
    pub(crate) fn wait(&self) {
        _ = (&self.receiver).read(&mut [0; 256]);
    }
}
