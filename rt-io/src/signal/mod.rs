//! Waiting for signals, and on Windows for the console's events.
//!
//! On Unix, no handler is installed until a program listens for that signal. From then on it stays for
//! the life of the process, even with no listener left, so the signal's default action, such as ending
//! the process, no longer happens. A handler that was there before is still called. A forked child can
//! listen too. Neither it nor its parent hears the other's signals.
//!
//! On Windows, an event has its default action whenever it has no listener.

#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

use std::future::poll_fn;
use std::io;

use crate::runtime::with_runtime;
use crate::sys::signal::{CTRL_C, Subscription};

/// Waits for the next Ctrl-C after this future's first poll. On Unix that is `SIGINT`, and that poll
/// installs the handler, for good.
///
/// Not cancel-safe: a signal between one call's drop and the next one's first poll is missed. In a
/// loop, pin one future outside it, or keep a `unix::Signal` or a `windows::CtrlC`.
///
/// # Errors
/// If the OS refuses the first listener a thread or a handler.
///
/// # Panics
/// If it is first polled outside a runtime.
pub async fn ctrl_c() -> io::Result<()> {
    with_runtime(|_| ());
    let mut subscription = Subscription::new(CTRL_C)?;
    poll_fn(|cx| subscription.poll(cx)).await;
    Ok(())
}
