//! Listening for any Unix signal.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::{fmt, io};

use crate::runtime::with_runtime;
use crate::sys::signal::Subscription;

/// Listens for `kind` from now on, and installs its handler for good.
///
/// Every listener hears every signal, on whichever runtime it is polled.
///
/// # Errors
/// If there is no such signal, if it is one that a program cannot go on from (`SIGKILL`, `SIGSTOP`,
/// `SIGILL`, `SIGFPE`, `SIGSEGV`), or if the OS refuses the first listener a thread.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    with_runtime(|_| ());
    Ok(Signal { kind, subscription: Subscription::new(kind.0)? })
}

/// A listener for one kind of signal, from [`signal`].
pub struct Signal {
    kind: SignalKind,
    subscription: Subscription,
}

impl Signal {
    /// Waits until the signal has arrived since the last call that completed. Several arrivals may
    /// count as one. It never gives `None`.
    ///
    /// Cancel-safe: an arrival is kept for the next call.
    pub async fn recv(&mut self) -> Option<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// [`recv`](Self::recv), for a hand-written `poll`.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.subscription.poll(cx).map(Some)
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal").field("kind", &self.kind).finish_non_exhaustive()
    }
}

/// A signal's number.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($name:ident = $number:ident, $meaning:literal;)*) => {$(
        #[doc = concat!("`", stringify!($number), "`: ", $meaning, ".")]
        pub const fn $name() -> Self {
            Self(libc::$number)
        }
    )*};
}

impl SignalKind {
    /// The signal with this number. [`signal`] checks that there is one.
    pub const fn from_raw(signum: c_int) -> Self {
        Self(signum)
    }

    /// The number.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    kinds! {
        alarm = SIGALRM, "the timer of `alarm` or `setitimer` has run out";
        child = SIGCHLD, "a child process has ended, stopped or continued";
        hangup = SIGHUP, "the terminal is gone, or a service should reload";
        interrupt = SIGINT, "Ctrl-C";
        io = SIGIO, "a descriptor with `O_ASYNC` is ready";
        pipe = SIGPIPE, "a write found no reader";
        quit = SIGQUIT, "Ctrl-\\\\";
        terminate = SIGTERM, "a request to stop, as from `kill` or a service manager";
        user_defined1 = SIGUSR1, "the program gives it a meaning";
        user_defined2 = SIGUSR2, "the program gives it a meaning";
        window_change = SIGWINCH, "the terminal has a new size";
    }

    #[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
    kinds! {
        info = SIGINFO, "Ctrl-T, a request to report progress";
    }
}

impl From<c_int> for SignalKind {
    fn from(signum: c_int) -> Self {
        Self(signum)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> Self {
        kind.0
    }
}
