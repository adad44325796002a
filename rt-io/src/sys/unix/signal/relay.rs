//! From a signal handler to the listeners.
//!
//! A handler may take no lock, so it only counts the arrival and rings a bell, on which one thread
//! sleeps for the whole process. Signals thus depend on no runtime's being alive or unblocked. A forked
//! child has a relay of its own.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock};
use std::task::{Context, Poll};
use std::{fmt, io, mem, ptr, thread};

use rt_task::PerProcess;
use rt_task::spawner::spawn_thread;

use super::bell::Bell;
use super::handler::{self, SIGNALS};
use super::paused;
use crate::mutex::lock;
use crate::sys::arrivals::{Listener, Tally};

static RELAY: PerProcess<Relay> = PerProcess::new();

struct Relay {
    /// By number.
    signals: Box<[Entry]>,
    /// It is set once the thread has started.
    bell: OnceLock<&'static Bell>,
    /// Held to start the thread or install a handler. It keeps a bell whose thread was refused.
    setup: Mutex<Option<&'static Bell>>,
}

#[derive(Default)]
struct Entry {
    is_handled: AtomicBool,
    tally: Tally,
}

impl Default for Relay {
    fn default() -> Self {
        let signals = (0..SIGNALS).map(|_| Entry::default()).collect();
        Self { signals, bell: OnceLock::new(), setup: Mutex::default() }
    }
}

impl Relay {
    fn entry(&self, signal: c_int) -> Option<&Entry> {
        self.signals.get(usize::try_from(signal).ok()?)
    }

    fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.signals.iter().map(|entry| &entry.tally)
    }

    #[cold]
    fn listen_first(&'static self, signal: c_int) -> io::Result<Listener<'static>> {
        let Some(entry) = self.entry(signal).filter(|_| handler::can_be_handled(signal)) else {
            let message = format!("signal {signal} does not exist or cannot be listened for");
            return Err(io::Error::other(message));
        };
        let mut setup = lock(&self.setup);
        if self.bell.get().is_none() {
            let bell = setup.map_or_else(Bell::leak, Ok)?;
            *setup = Some(bell);
            let thread = thread::Builder::new().name("rt-signals".into());
            spawn_thread(thread, || self.announce_arrivals(bell)).map_err(|error| {
                let message = format!("could not start the thread for signals: {error}");
                io::Error::new(error.kind(), message)
            })?;
            self.bell.get_or_init(|| bell);
        }
        let listener = entry.tally.listen();
        handler::install(signal)?;
        // Unmodelled: what it publishes is the handler, which is in the kernel.
        entry.is_handled.store(true, Release);
        Ok(listener)
    }

    fn announce_arrivals(&self, bell: &Bell) {
        loop {
            bell.wait();
            self.tallies().for_each(Tally::announce);
        }
    }
}

/// Listens for `signal`, installing its handler if this is the first time.
fn listen(signal: c_int) -> io::Result<Listener<'static>> {
    let relay = RELAY.get_or_init(Relay::default);
    // Unmodelled: as for the store in `listen_first`.
    match relay.entry(signal).filter(|entry| entry.is_handled.load(Acquire)) {
        Some(entry) => Ok(entry.tally.listen()),
        None => relay.listen_first(signal),
    }
}

/// A listener that follows its owner into a forked child.
pub(crate) struct Subscription {
    signal: c_int,
    /// `None` only while one that was inherited is replaced.
    listener: Option<Listener<'static>>,
}

impl Subscription {
    pub(crate) fn new(signal: c_int) -> io::Result<Self> {
        Ok(Self { signal, listener: Some(listen(signal)?) })
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.forget_if_inherited();
        let listen = || listen(self.signal).expect("could not listen again after a fork");
        let poll = self.listener.get_or_insert_with(listen).poll(cx);
        if poll.is_pending() {
            paused::deliver_before_jumps();
        }
        poll
    }

    /// Leaks a listener of the parent's relay, since dropping it would take that one's lock.
    fn forget_if_inherited(&mut self) {
        let own = RELAY.get().and_then(|relay| relay.entry(self.signal));
        let is_inherited = |listener: &mut Listener<'_>| {
            !own.is_some_and(|entry| ptr::eq(&raw const entry.tally, listener.tally()))
        };
        mem::forget(self.listener.take_if(is_inherited));
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("signal", &self.signal).finish_non_exhaustive()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.forget_if_inherited();
    }
}

/// Counts an arrival, and has it announced. Async-signal-safe: `OnceLock::get` never blocks.
pub(super) fn record(signal: c_int) {
    // A forked child inherits the handler, and has no relay until it listens.
    if let Some(relay) = RELAY.get()
        && let (Some(entry), Some(bell)) = (relay.entry(signal), relay.bell.get())
    {
        entry.tally.record();
        bell.ring();
    }
}

/// Waits until the listeners of every arrival so far have been woken. Returns how many that is.
pub(super) fn wait_for_announcements() -> usize {
    let tallies = RELAY.get().into_iter().flat_map(Relay::tallies);
    tallies.map(Tally::wait_until_announced).fold(0, usize::wrapping_add)
}
