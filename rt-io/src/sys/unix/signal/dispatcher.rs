//! From a signal handler to the listeners.
//!
//! A handler may take no lock, so it only counts the arrival and wakes the process's dispatcher thread,
//! which wakes the listeners. So signals arrive even if a runtime is blocked or gone. A forked child
//! has a dispatcher of its own.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock};
use std::task::{Context, Poll};
use std::{fmt, io, mem, ptr, thread};

use rt_task::PerProcess;
use rt_task::spawner::spawn_thread;

use super::handler::{self, SIGNALS};
use super::paused;
use super::wakeup::SignalWakeup;
use crate::mutex::lock;
use crate::sys::arrivals::{ArrivalCounter, ArrivalListener};

static DISPATCHER: PerProcess<Dispatcher> = PerProcess::new();

struct Dispatcher {
    /// By number.
    signals: Box<[SignalEntry]>,
    /// It is set once the thread has started.
    wakeup: OnceLock<&'static SignalWakeup>,
    /// Held to start the thread or install a handler. If the OS refuses the thread, this keeps its
    /// wakeup, which is leaked, for the next try.
    setup: Mutex<Option<&'static SignalWakeup>>,
}

#[derive(Default)]
struct SignalEntry {
    is_handled: AtomicBool,
    counter: ArrivalCounter,
}

impl Default for Dispatcher {
    fn default() -> Self {
        let signals = (0..SIGNALS).map(|_| SignalEntry::default()).collect();
        Self { signals, wakeup: OnceLock::new(), setup: Mutex::default() }
    }
}

impl Dispatcher {
    fn entry(&self, signal: c_int) -> Option<&SignalEntry> {
        self.signals.get(usize::try_from(signal).ok()?)
    }

    fn counters(&self) -> impl Iterator<Item = &ArrivalCounter> {
        self.signals.iter().map(|entry| &entry.counter)
    }

    #[cold]
    fn listen_first(&'static self, signal: c_int) -> io::Result<ArrivalListener<'static>> {
        let Some(entry) = self.entry(signal).filter(|_| handler::can_be_handled(signal)) else {
            let message = format!("signal {signal} does not exist or cannot be listened for");
            return Err(io::Error::other(message));
        };
        let mut setup = lock(&self.setup);
        if self.wakeup.get().is_none() {
            let wakeup = setup.map_or_else(SignalWakeup::leak, Ok)?;
            *setup = Some(wakeup);
            let thread = thread::Builder::new().name("rt-signals".into());
            spawn_thread(thread, || self.run(wakeup)).map_err(|error| {
                let message = format!("could not start the thread for signals: {error}");
                io::Error::new(error.kind(), message)
            })?;
            self.wakeup.get_or_init(|| wakeup);
        }
        let listener = entry.counter.listen();
        handler::install(signal)?;
        // Unmodelled: what it publishes is the handler, which is in the kernel.
        entry.is_handled.store(true, Release);
        Ok(listener)
    }

    fn run(&self, wakeup: &SignalWakeup) {
        loop {
            wakeup.wait();
            self.counters().for_each(ArrivalCounter::notify);
        }
    }
}

/// Listens for `signal`, installing its handler if this is the first time.
fn listen(signal: c_int) -> io::Result<ArrivalListener<'static>> {
    let dispatcher = DISPATCHER.get_or_init(Dispatcher::default);
    // Unmodelled: as for the store in `listen_first`.
    match dispatcher.entry(signal).filter(|entry| entry.is_handled.load(Acquire)) {
        Some(entry) => Ok(entry.counter.listen()),
        None => dispatcher.listen_first(signal),
    }
}

/// A listener that also works in a forked child, where it starts to listen afresh.
pub(crate) struct Subscription {
    signal: c_int,
    /// `None` only while one that was inherited is replaced.
    listener: Option<ArrivalListener<'static>>,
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

    /// Leaks a listener of the parent's dispatcher, since dropping it would take that one's lock.
    fn forget_if_inherited(&mut self) {
        let own = DISPATCHER.get().and_then(|dispatcher| dispatcher.entry(self.signal));
        let is_inherited = |listener: &mut ArrivalListener<'_>| {
            !own.is_some_and(|entry| ptr::eq(&raw const entry.counter, listener.counter()))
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

/// Counts an arrival, and wakes the dispatcher thread. Async-signal-safe: `OnceLock::get` never blocks.
pub(super) fn record(signal: c_int) {
    // A forked child inherits the handler, and has no dispatcher until it listens.
    if let Some(dispatcher) = DISPATCHER.get()
        && let (Some(entry), Some(wakeup)) = (dispatcher.entry(signal), dispatcher.wakeup.get())
    {
        entry.counter.record();
        wakeup.post();
    }
}

/// Waits until the listeners of every arrival so far have been woken. Returns how many that is.
pub(super) fn wait_until_all_notified() -> usize {
    let counters = DISPATCHER.get().into_iter().flat_map(Dispatcher::counters);
    counters.map(ArrivalCounter::wait_until_notified).fold(0, usize::wrapping_add)
}
