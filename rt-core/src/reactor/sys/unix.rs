//! Sources on Unix, which are descriptors.

use std::io;
use std::os::fd::{AsRawFd, RawFd};

use libc::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLPRI, c_short};
use mio::unix::SourceFd;

use super::{Registry, Token};
use crate::reactor::{Interest, Ready};

pub(crate) type RawSource = RawFd;

/// Whether a source that has had an event gets no more until it is registered again.
pub(crate) const IS_ONE_SHOT: bool = false;

/// Whether polling has work to do even with no source registered.
pub(in crate::reactor) const IS_POLLED_WHEN_EMPTY: bool = false;

/// Whether [`current_state`] is sure to tell that the peer has ended its writing.
pub(crate) const SEES_HALF_CLOSE: bool = HALF_CLOSED != 0;

cfg_if::cfg_if! {
    if #[cfg(all(target_os = "linux", not(rt_portable)))] {
        pub(in crate::reactor) const EVENTS_PER_SOURCE: usize = 1;
        const HALF_CLOSED: c_short = libc::POLLRDHUP;
        const QUESTIONS: [c_short; 1] = [POLLIN | POLLPRI | HALF_CLOSED | POLLOUT];
    } else {
        /// kqueue reports reading and writing apart.
        pub(in crate::reactor) const EVENTS_PER_SOURCE: usize = 2;
        const HALF_CLOSED: c_short = 0;
        /// Asked about both at once, macOS gives `POLLHUP` in place of `POLLOUT` when the peer has
        /// only ended its writing.
        const QUESTIONS: [c_short; 2] = [POLLIN | POLLPRI, POLLOUT];
    }
}

/// What a reactor can watch: whatever has a descriptor, or on Windows a socket.
pub trait Source {
    /// The system's name for it.
    fn raw_source(&self) -> RawSource;
}

impl<T: AsRawFd> Source for T {
    fn raw_source(&self) -> RawSource {
        self.as_raw_fd()
    }
}

/// The kernel keeps all that there is to keep of a registration.
#[derive(Default)]
pub(in crate::reactor) struct Sources {}

impl Sources {
    pub(in crate::reactor) fn add(
        &mut self,
        registry: &Registry,
        fd: RawSource,
        token: Token,
        interest: Interest,
    ) -> io::Result<()> {
        registry.register(&mut SourceFd(&fd), token, interest.to_mio())
    }

    pub(in crate::reactor) fn change(
        &mut self,
        registry: &Registry,
        fd: RawSource,
        token: Token,
        interest: Interest,
    ) {
        // It fails only if the descriptor is no longer registered.
        _ = registry.reregister(&mut SourceFd(&fd), token, interest.to_mio());
    }

    pub(in crate::reactor) fn remove(&mut self, registry: &Registry, fd: RawSource, _: Token) {
        // It fails only if the descriptor is no longer registered.
        _ = registry.deregister(&mut SourceFd(&fd));
    }
}

/// Whether a registration was refused because the source is always ready, as `/dev/null` is.
pub(crate) fn never_blocks(error: &io::Error) -> bool {
    match error.raw_os_error() {
        Some(libc::EPERM) => true,
        // A device that kqueue has no filter for.
        Some(libc::EINVAL | libc::ENODEV | libc::EOPNOTSUPP) => !cfg!(target_os = "linux"),
        _ => false,
    }
}

/// The states that a poller would report for `fd`, if they were news. It reports only changes, and late.
pub(crate) fn current_state(fd: RawSource) -> Ready {
    let mut entries = QUESTIONS.map(|events| libc::pollfd { fd, events, revents: 0 });
    // SAFETY: the call writes only to the entries that it is given. With so few it allocates nothing,
    // and is interrupted only if it has found no state, so its result adds nothing.
    unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, 0) };
    let (reading, writing) = (entries[0].revents, entries[entries.len() - 1].revents);
    let states = [
        (reading & (POLLIN | POLLERR), Ready::READABLE),
        (writing & (POLLOUT | POLLERR), Ready::WRITABLE),
        (reading & (POLLHUP | HALF_CLOSED), Ready::READ_CLOSED),
        (writing & (POLLHUP | POLLERR), Ready::WRITE_CLOSED),
        (reading & POLLPRI, Ready::PRIORITY),
        ((reading | writing) & POLLERR, Ready::ERROR),
    ];
    states.iter().filter(|state| state.0 != 0).fold(Ready::EMPTY, |all, state| all | state.1)
}
