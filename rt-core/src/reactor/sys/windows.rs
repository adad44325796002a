//! Sources on Windows, which are sockets.
//!
//! mio reports each kind of event once, and again only after the socket is registered anew. It then
//! reports whatever holds at that time, so nothing that happened in between is lost.

use std::collections::HashMap;
use std::io;
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsRawSocket, FromRawSocket, IntoRawSocket, RawSocket};

use mio::net::TcpStream;
use windows_sys::Win32::Networking::WinSock::{
    POLLERR, POLLHUP, POLLRDNORM, POLLWRNORM, WSAPOLLFD, WSAPoll,
};

use super::{Registry, Token};
use crate::reactor::{Interest, Ready};

pub(crate) type RawSource = RawSocket;

pub(crate) const IS_ONE_SHOT: bool = true;

/// mio closes a named pipe that was dropped only when it takes the end of its cancelled read.
pub(in crate::reactor) const IS_POLLED_WHEN_EMPTY: bool = true;

pub(in crate::reactor) const EVENTS_PER_SOURCE: usize = 1;

pub(crate) const SEES_HALF_CLOSE: bool = true;

/// What a reactor can watch: a socket, or on Unix whatever has a descriptor.
pub trait Source {
    /// The system's name for it.
    fn raw_source(&self) -> RawSource;
}

impl<T: AsRawSocket> Source for T {
    fn raw_source(&self) -> RawSource {
        self.as_raw_socket()
    }
}

/// Holds mio's record of a registration, for a socket of any kind that somebody else owns.
struct Borrowed(ManuallyDrop<TcpStream>);

impl Drop for Borrowed {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        _ = unsafe { ManuallyDrop::take(&mut self.0) }.into_raw_socket();
    }
}

#[derive(Default)]
pub(in crate::reactor) struct Sources(HashMap<Token, Borrowed>);

impl Sources {
    pub(in crate::reactor) fn add(
        &mut self,
        registry: &Registry,
        socket: RawSource,
        token: Token,
        interest: Interest,
    ) -> io::Result<()> {
        // SAFETY: the stream is only registered, which needs no more than the socket's number, and is
        // never closed. The socket's owner removes it before closing it.
        let mut socket = Borrowed(ManuallyDrop::new(unsafe { TcpStream::from_raw_socket(socket) }));
        registry.register(&mut *socket.0, token, interest.to_mio())?;
        self.0.insert(token, socket);
        Ok(())
    }

    pub(in crate::reactor) fn change(
        &mut self,
        registry: &Registry,
        _: RawSource,
        token: Token,
        interest: Interest,
    ) {
        if let Some(socket) = self.0.get_mut(&token) {
            // mio keeps a change that fails, and tries it again at the next poll.
            _ = registry.reregister(&mut *socket.0, token, interest.to_mio());
        }
    }

    /// Dropping mio's record deregisters the socket.
    pub(in crate::reactor) fn remove(&mut self, _: &Registry, _: RawSource, token: Token) {
        self.0.remove(&token);
    }
}

pub(crate) fn never_blocks(_: &io::Error) -> bool {
    false
}

/// The states that a poller would report for `socket`, if they were news.
pub(crate) fn current_state(socket: RawSource) -> Ready {
    let mut entry = WSAPOLLFD { fd: socket as _, events: POLLRDNORM | POLLWRNORM, revents: 0 };
    // SAFETY: the call writes only to the one entry that it is given. If it fails, that has no state.
    unsafe { WSAPoll(&raw mut entry, 1, 0) };
    // `POLLHUP` says only that the peer has ended its writing.
    let states = [
        (POLLRDNORM | POLLHUP | POLLERR, Ready::READABLE),
        (POLLWRNORM | POLLERR, Ready::WRITABLE),
        (POLLHUP | POLLERR, Ready::READ_CLOSED),
        (POLLERR, Ready::WRITE_CLOSED | Ready::ERROR),
    ];
    let held = states.iter().filter(|state| entry.revents & state.0 != 0);
    held.fold(Ready::EMPTY, |all, state| all | state.1)
}
