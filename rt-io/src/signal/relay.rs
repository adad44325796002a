//! From a signal handler to the listeners.
//!
//! A handler may take no lock, so it only counts the arrival and rings a socket, on which one thread
//! sleeps for the whole process. Signals thus depend on no runtime's being alive or unblocked.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::tally::{Listener, Tally};

/// What it refers to is leaked on purpose: a handler is never removed.
struct Relay {
    bell: Option<&'static UnixStream>,
    tallies: BTreeMap<c_int, &'static Tally>,
}

fn relay() -> MutexGuard<'static, Relay> {
    static RELAY: Mutex<Relay> = Mutex::new(Relay { bell: None, tallies: BTreeMap::new() });
    RELAY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Listens for `signal`, installing its handler if this is the first time.
pub(crate) fn listen(signal: c_int) -> io::Result<Listener<'static>> {
    let mut relay = relay();
    if let Some(tally) = relay.tallies.get(&signal) {
        return Ok(tally.listen());
    }
    if !can_be_handled(signal) {
        let message = format!("signal {signal} does not exist or cannot be listened for");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let bell = match relay.bell {
        Some(bell) => bell,
        None => *relay.bell.insert(start()?),
    };
    let tally: &Tally = Box::leak(Box::default());
    let listener = tally.listen();
    let handler = move || {
        tally.record();
        // If the socket is full, the thread has yet to read it, and will see this arrival after that.
        let _ = { bell }.write(&[0]);
    };
    // SAFETY: the handler makes one atomic addition and one system call that cannot block. Both are
    // async-signal-safe, and it neither allocates nor panics.
    unsafe { signal_hook_registry::register(signal, handler) }?;
    relay.tallies.insert(signal, tally);
    Ok(listener)
}

fn can_be_handled(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills that in.
    let exists = unsafe { libc::sigaction(signal, std::ptr::null(), &mut std::mem::zeroed()) == 0 };
    exists && !signal_hook_registry::FORBIDDEN.contains(&signal)
}

/// Starts the thread, and returns the socket that wakes it.
fn start() -> io::Result<&'static UnixStream> {
    let (bell, mut ear) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    thread::Builder::new().name("rt-signals".into()).spawn(move || {
        let mut announced = BTreeMap::new();
        // The bell is never closed, so an error can only be an interruption.
        while ear
            .read(&mut [0; 256])
            .map_or_else(|e| e.kind() == io::ErrorKind::Interrupted, |n| n > 0)
        {
            let tallies = relay().tallies.clone();
            for (signal, tally) in tallies {
                rt_task::contain(|| tally.announce(announced.entry(signal).or_default()));
            }
        }
    })?;
    Ok(Box::leak(Box::new(bell)))
}
