//! The errors of this crate.

#![forbid(unsafe_code)]

use std::{fmt, io};

/// A [`Timeout`](crate::Timeout)'s deadline came before its future's output.
#[derive(Debug, Eq, PartialEq)]
pub struct Elapsed(pub(crate) ());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("deadline has elapsed")
    }
}

impl std::error::Error for Elapsed {}

/// Gives an error of the kind [`io::ErrorKind::TimedOut`].
impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> Self {
        io::ErrorKind::TimedOut.into()
    }
}

/// A timer's failure, for libraries that build timers of their own. This crate's never fail.
#[derive(Clone, Copy, Debug)]
pub struct Error(TimerErrorKind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum TimerErrorKind {
    Shutdown,
    AtCapacity,
    Invalid,
}

impl Error {
    /// Whatever drove the timer has stopped.
    pub fn shutdown() -> Self {
        Self(TimerErrorKind::Shutdown)
    }

    /// Whether this is [`Error::shutdown`].
    pub fn is_shutdown(&self) -> bool {
        self.0 == TimerErrorKind::Shutdown
    }

    /// There is no room for another timer.
    pub fn at_capacity() -> Self {
        Self(TimerErrorKind::AtCapacity)
    }

    /// Whether this is [`Error::at_capacity`].
    pub fn is_at_capacity(&self) -> bool {
        self.0 == TimerErrorKind::AtCapacity
    }

    /// The deadline is out of the timer's range.
    pub fn invalid() -> Self {
        Self(TimerErrorKind::Invalid)
    }

    /// Whether this is [`Error::invalid`].
    pub fn is_invalid(&self) -> bool {
        self.0 == TimerErrorKind::Invalid
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            TimerErrorKind::Shutdown => "the timer has shut down",
            TimerErrorKind::AtCapacity => "the timer has no room for another entry",
            TimerErrorKind::Invalid => "the deadline is out of the timer's range",
        })
    }
}

impl std::error::Error for Error {}
