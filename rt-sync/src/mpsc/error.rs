//! Why a message could not be sent or received.

#![forbid(unsafe_code)]

use std::fmt;

use crate::fmt_macros::{error_messages, opaque_debug};

/// The receiver was closed or dropped. Holds the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

opaque_debug!(SendError<T>);
error_messages!(SendError<T> { _ => "channel closed" });

/// Why a message, which this holds, could not be sent at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// There is no room, or earlier senders are waiting for what there is.
    Full(T),
    /// The receiver was closed or dropped.
    Closed(T),
}

impl<T> TrySendError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Full(message) | Self::Closed(message)) = self;
        message
    }
}

impl TrySendError<()> {
    /// The same error, holding `message`.
    pub(super) fn with<T>(self, message: T) -> TrySendError<T> {
        match self {
            Self::Full(()) => TrySendError::Full(message),
            Self::Closed(()) => TrySendError::Closed(message),
        }
    }
}

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(src: SendError<T>) -> Self {
        Self::Closed(src.0)
    }
}

impl<T> fmt::Debug for TrySendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Full(_)) { "Full(..)" } else { "Closed(..)" })
    }
}

error_messages!(TrySendError<T> {
    Self::Full(_) => "no available capacity",
    Self::Closed(_) => "channel closed",
});

/// Why a message, which this holds, could not be sent in time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// The time ran out before there was room.
    Timeout(T),
    /// The receiver was closed or dropped.
    Closed(T),
}

impl<T> SendTimeoutError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Timeout(message) | Self::Closed(message)) = self;
        message
    }
}

impl<T> fmt::Debug for SendTimeoutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Timeout(_)) { "Timeout(..)" } else { "Closed(..)" })
    }
}

error_messages!(SendTimeoutError<T> {
    Self::Timeout(_) => "timed out waiting on send operation",
    Self::Closed(_) => "channel closed",
});

/// Why no message could be received at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// There is none now, but one may yet arrive.
    Empty,
    /// There is none, and none can arrive.
    Disconnected,
}

error_messages!(TryRecvError {
    Self::Empty => "receiving on an empty channel",
    Self::Disconnected => "receiving on a closed channel",
});
