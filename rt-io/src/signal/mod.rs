//! Waiting for signals.
//!
//! No handler is installed until a program listens for that signal. From then on it stays for the
//! life of the process, even with no listener left, so the signal's default action, such as ending
//! the process, no longer happens. A handler that was there before is still called.
//!
//! A forked child can listen too. Neither it nor its parent hears the other's signals.

mod bell;
mod handler;
mod paused;
mod relay;
pub(crate) mod tally;
pub mod unix;

use std::io;

/// Waits for the next Ctrl-C (`SIGINT`) after this future's first poll. That poll installs the
/// handler, for good.
///
/// Not cancel-safe: a signal between one call's drop and the next one's first poll is missed. In a
/// loop, pin one future outside it, or keep a [`unix::Signal`].
///
/// # Errors
/// As [`unix::signal`].
pub async fn ctrl_c() -> io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}
