//! From a signal handler to the listeners.
//!
//! A handler may take no lock, so it only counts the arrival and rings a bell, on which one thread
//! sleeps for the whole process. Signals thus depend on no runtime's being alive or unblocked.

use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use super::bell::Bell;
use super::tally::{Listener, Tally};

/// What it refers to is leaked on purpose: a handler is never removed.
struct Relay {
    bell: Option<&'static Bell>,
    has_thread: bool,
    /// It only grows.
    tallies: Vec<(c_int, &'static Tally)>,
}

fn relay() -> MutexGuard<'static, Relay> {
    static RELAY: Mutex<Relay> =
        Mutex::new(Relay { bell: None, has_thread: false, tallies: Vec::new() });
    RELAY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Listens for `signal`, installing its handler if this is the first time.
pub(crate) fn listen(signal: c_int) -> io::Result<Listener<'static>> {
    let mut relay = relay();
    if let Some((_, tally)) = relay.tallies.iter().find(|known| known.0 == signal) {
        return Ok(tally.listen());
    }
    if !can_be_handled(signal) {
        let message = format!("signal {signal} does not exist or cannot be listened for");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let bell = match relay.bell {
        Some(bell) => bell,
        None => *relay.bell.insert(Bell::leak()?),
    };
    if !relay.has_thread {
        let thread = thread::Builder::new().name("rt-signals".into());
        thread.spawn(|| announce_arrivals(bell)).map_err(|error| {
            io::Error::new(error.kind(), format!("could not start the thread for signals: {error}"))
        })?;
        relay.has_thread = true;
    }
    let tally: &Tally = Box::leak(Box::default());
    let listener = tally.listen();
    let handler = move || {
        tally.record();
        bell.ring();
    };
    // SAFETY: the handler makes one atomic addition and rings the bell. Both are async-signal-safe,
    // and it neither allocates nor panics.
    unsafe { signal_hook_registry::register(signal, handler) }?;
    relay.tallies.push((signal, tally));
    Ok(listener)
}

fn can_be_handled(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills that in.
    let exists = unsafe { libc::sigaction(signal, std::ptr::null(), &mut std::mem::zeroed()) == 0 };
    exists && !signal_hook_registry::FORBIDDEN.contains(&signal)
}

fn announce_arrivals(bell: &Bell) {
    let mut announced = Vec::new();
    loop {
        bell.wait();
        let tallies = relay().tallies.clone();
        announced.resize(tallies.len(), 0);
        for ((_, tally), announced) in tallies.into_iter().zip(&mut announced) {
            rt_task::contain(|| tally.announce(announced));
        }
    }
}
