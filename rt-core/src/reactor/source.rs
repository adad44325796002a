//! The descriptors registered with one poller.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::{error, fmt, io};

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Registry, Token};

use super::interest::{Interest, Ready};
use super::state::State;

/// A table with room for no more than this is not worth shrinking after a burst.
const KEPT_ROOM: usize = 1024;

#[derive(Default)]
pub(crate) struct Sources {
    table: parking_lot::Mutex<Table>,
    len: AtomicUsize,
}

#[derive(Default)]
struct Table {
    registry: Option<Registry>,
    /// Tokens are never reused, so a late event cannot reach another descriptor.
    by_token: HashMap<Token, Arc<State>, BuildHasherDefault<Spread>>,
    next_token: usize,
    closed: bool,
}

/// Hashes a token. They are consecutive, and nobody outside chooses them, so one product will do.
#[derive(Default)]
struct Spread(u64);

impl Hasher for Spread {
    fn write_usize(&mut self, token: usize) {
        self.0 = (token as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a token hashes as one `usize`");
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Sources {
    /// Whether there are any, so that polling is worth a system call.
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.len() > 0
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(super) fn is_open(&self) -> bool {
        self.table.lock().registry.is_some()
    }

    pub(super) fn open(&self, registry: Registry) {
        let mut table = self.table.lock();
        table.registry = (!table.closed).then_some(registry);
    }

    pub(super) fn add(
        &self,
        fd: RawFd,
        interest: Interest,
        state: &Arc<State>,
    ) -> io::Result<Token> {
        let mut table = self.table.lock();
        let token = Token(table.next_token);
        let registry = table.registry.as_ref().ok_or_else(shutdown_error)?;
        registry.register(&mut SourceFd(&fd), token, interest.to_mio())?;
        table.next_token += 1;
        table.by_token.insert(token, Arc::clone(state));
        self.len.store(table.by_token.len(), Relaxed);
        Ok(token)
    }

    /// Replaces the interest. Whatever of it holds already is reported again.
    pub(super) fn change(&self, fd: RawFd, token: Token, interest: Interest) {
        if let Some(registry) = &self.table.lock().registry {
            // It fails only if the descriptor is no longer registered.
            let _ = registry.reregister(&mut SourceFd(&fd), token, interest.to_mio());
        }
    }

    pub(super) fn remove(&self, fd: RawFd, token: Token) {
        let mut table = self.table.lock();
        if let Some(registry) = &table.registry {
            // It fails only if the descriptor is no longer registered.
            let _ = registry.deregister(&mut SourceFd(&fd));
        }
        table.by_token.remove(&token);
        let left = table.by_token.len();
        if table.by_token.capacity() > KEPT_ROOM.max(8 * left) {
            table.by_token.shrink_to(2 * left);
        }
        self.len.store(left, Relaxed);
    }

    /// Records events, and returns the wakers that they are for.
    pub(super) fn dispatch<'a>(&self, events: impl Iterator<Item = &'a Event>) -> Vec<Waker> {
        let mut wakers = Vec::new();
        let table = self.table.lock();
        for event in events {
            if let Some(state) = table.by_token.get(&event.token()) {
                state.record(Ready::from_mio(event), &mut wakers);
            }
        }
        wakers
    }

    /// Makes every operation, pending or new, fail.
    pub(crate) fn close(&self) {
        let mut wakers = Vec::new();
        let mut table = self.table.lock();
        (table.closed, table.registry) = (true, None);
        for state in table.by_token.values() {
            state.shut_down(&mut wakers);
        }
        drop(table);
        wake_all(wakers);
    }
}

pub(super) fn wake_all(wakers: Vec<Waker>) {
    for waker in wakers {
        rt_task::contain(|| waker.wake());
    }
}

#[derive(Debug)]
struct ShutDown;

impl fmt::Display for ShutDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the runtime that this descriptor belongs to has shut down")
    }
}

impl error::Error for ShutDown {}

pub(super) fn shutdown_error() -> io::Error {
    io::Error::other(ShutDown)
}

/// Whether an I/O operation failed because its runtime has shut down.
pub fn is_rt_shutdown_err(err: &io::Error) -> bool {
    err.get_ref().is_some_and(|cause| cause.is::<ShutDown>())
}
