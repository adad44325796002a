//! One `mio::Poll` and the descriptors that are registered with it. No thread waits in it, so its
//! lock is held only for a system call, and never across a waker.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use mio::unix::SourceFd;
use mio::{Events, Token};
use parking_lot::Mutex;
use rt_task::budget::{Wait, waking_as};

use super::interest::{Interest, Ready};
use super::shut_down::shutdown_error;
use super::state::State;
use crate::probes::unstable::PollerCounters;

/// A table with room for no more than this is not worth shrinking after a burst.
const KEPT_ROOM: usize = 1024;

/// The most events to take from the kernel at once.
#[derive(Clone, Copy)]
pub(crate) struct EventLimits {
    pub(crate) idle: usize,
    pub(crate) busy: Option<usize>,
}

/// Why a worker polls.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    /// It has nothing else to run, and so waits its turn at the poller.
    Idle,
    /// It has other tasks, and leaves the poller to whoever is at it.
    Busy,
}

pub(crate) struct Poller {
    limits: EventLimits,
    /// Hints that spare the lock: whether there is a table, and whether it has descriptors.
    is_open: AtomicBool,
    is_used: AtomicBool,
    table: CachePadded<Mutex<Option<Table>>>,
    /// Written under the table's lock.
    pub(crate) counters: CachePadded<PollerCounters>,
}

struct Table {
    poll: mio::Poll,
    events: Events,
    busy_events: Option<Events>,
    /// Tokens are never reused, so a late event cannot reach another descriptor.
    by_token: HashMap<Token, Arc<State>, BuildHasherDefault<Spread>>,
    next_token: usize,
    is_shut_down: bool,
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

impl Poller {
    pub(super) fn new(limits: EventLimits) -> Self {
        Self {
            limits,
            is_open: false.into(),
            is_used: false.into(),
            table: CachePadded::default(),
            counters: CachePadded::default(),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Whether it has descriptors, so that polling is worth a system call.
    #[inline]
    pub(super) fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// Opens it, unless it is open, and has `watch` told its descriptor.
    pub(super) fn open(&self, watch: impl FnOnce(RawFd) -> io::Result<()>) -> io::Result<()> {
        let mut table = self.table.lock();
        if table.is_none() {
            let poll = mio::Poll::new()?;
            watch(poll.as_raw_fd())?;
            *table = Some(Table {
                poll,
                events: Events::with_capacity(self.limits.idle),
                busy_events: self.limits.busy.map(Events::with_capacity),
                by_token: HashMap::default(),
                next_token: 0,
                is_shut_down: false,
            });
            self.is_open.store(true, Relaxed);
        }
        Ok(())
    }

    pub(crate) fn add(
        &self,
        fd: RawFd,
        interest: Interest,
        state: &Arc<State>,
    ) -> io::Result<Token> {
        let mut table = self.table.lock();
        let table =
            table.as_mut().filter(|table| !table.is_shut_down).ok_or_else(shutdown_error)?;
        let token = Token(table.next_token);
        table.poll.registry().register(&mut SourceFd(&fd), token, interest.to_mio())?;
        table.next_token += 1;
        self.counters.registered.add(1);
        if table.by_token.is_empty() {
            self.is_used.store(true, Relaxed);
        }
        table.by_token.insert(token, Arc::clone(state));
        Ok(token)
    }

    /// Replaces the interest. Whatever of it holds already is reported again.
    pub(crate) fn change(&self, fd: RawFd, token: Token, interest: Interest) {
        if let Some(table) = &*self.table.lock() {
            // It fails only if the descriptor is no longer registered.
            let _ = table.poll.registry().reregister(&mut SourceFd(&fd), token, interest.to_mio());
        }
    }

    pub(crate) fn remove(&self, fd: RawFd, token: Token) {
        let mut table = self.table.lock();
        self.counters.deregistered.add(1);
        let Some(Table { poll, by_token, .. }) = &mut *table else { return };
        // It fails only if the descriptor is no longer registered.
        let _ = poll.registry().deregister(&mut SourceFd(&fd));
        by_token.remove(&token);
        if by_token.capacity() > KEPT_ROOM.max(8 * by_token.len()) {
            by_token.shrink_to(2 * by_token.len());
        }
        if by_token.is_empty() {
            self.is_used.store(false, Relaxed);
        }
    }

    /// Wakes the tasks whose descriptors are ready.
    pub(crate) fn poll(&self, urgency: Urgency) {
        let guard = match urgency {
            Urgency::Idle => Some(self.table.lock()),
            Urgency::Busy => self.table.try_lock(),
        };
        let Some(mut guard) = guard else { return };
        let Some(Table { poll, events, busy_events, by_token, .. }) = &mut *guard else { return };
        let events = busy_events.as_mut().filter(|_| urgency == Urgency::Busy).unwrap_or(events);
        let mut wakers = Vec::new();
        // An idle worker takes the lack of a wake to mean that nothing has happened, and a paused clock
        // then jumps. So it reads past full batches that nobody waits for, once round the table.
        let more_batches =
            if urgency == Urgency::Idle { by_token.len() / events.capacity() } else { 0 };
        for _ in 0..=more_batches {
            match poll.poll(events, Some(Duration::ZERO)) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => return,
                Err(error) => panic!("could not poll for events: {error}"),
            }
            for event in &*events {
                if let Some(state) = by_token.get(&event.token()) {
                    self.counters.ready.add(1);
                    state.record(Ready::from_mio(event), &mut wakers);
                }
            }
            if !wakers.is_empty() || events.iter().count() < events.capacity() {
                break;
            }
        }
        drop(guard);
        wake_all(wakers);
    }

    /// Makes every operation, pending or new, fail.
    pub(super) fn shut_down(&self) {
        let mut wakers = Vec::new();
        if let Some(table) = &mut *self.table.lock() {
            table.is_shut_down = true;
            table.by_token.values().for_each(|state| state.shut_down(&mut wakers));
        }
        wake_all(wakers);
    }

    pub(super) fn close(&self) {
        *self.table.lock() = None;
    }
}

fn wake_all(wakers: Vec<Waker>) {
    waking_as(Wait::Io, || wakers.into_iter().for_each(rt_task::wake_contained));
}
