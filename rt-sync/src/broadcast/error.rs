//! Why a message could not be sent or received.

#![forbid(unsafe_code)]

use crate::fmt_macros::error_messages;

/// There is no receiver. Holds the message that was not sent.
#[derive(Debug)]
pub struct SendError<T>(pub T);

error_messages!(SendError<T: std::fmt::Debug> { _ => "channel closed" });

/// Why no message was received.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecvError {
    /// Every sender is gone, and every message has been received.
    Closed,
    /// This many messages were discarded before the receiver got to them. It goes on from the
    /// oldest that is left.
    Lagged(u64),
}

error_messages!(RecvError {
    Self::Closed => "channel closed",
    Self::Lagged(missed) => "channel lagged by {missed}",
});

/// Why no message could be received at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// There is none now, but one may yet arrive.
    Empty,
    /// As [`RecvError::Closed`].
    Closed,
    /// As [`RecvError::Lagged`].
    Lagged(u64),
}

error_messages!(TryRecvError {
    Self::Empty => "channel empty",
    Self::Closed => "channel closed",
    Self::Lagged(missed) => "channel lagged by {missed}",
});
