//! The bell where there may be no unnamed semaphores, as on macOS: a pair of sockets.

#![forbid(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

pub(crate) struct Bell {
    rings: UnixStream,
    hears: UnixStream,
}

impl Bell {
    pub(crate) fn leak() -> io::Result<&'static Self> {
        let (rings, hears) = UnixStream::pair()?;
        rings.set_nonblocking(true)?;
        Ok(Box::leak(Box::new(Self { rings, hears })))
    }

    /// Async-signal-safe. It fails only if so many rings are unheard that one more adds nothing.
    pub(crate) fn ring(&self) {
        _ = (&self.rings).write(&[0]);
    }

    /// Waits for a ring, and takes those that there are. An interruption ends the wait early.
    pub(crate) fn wait(&self) {
        _ = (&self.hears).read(&mut [0; 256]);
    }
}
