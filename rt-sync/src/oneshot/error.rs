//! Why no value was received.

#![forbid(unsafe_code)]

use crate::fmt_macros::error_messages;

/// The sender was dropped, or the receiver closed, before a value was sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecvError(pub(super) ());

error_messages!(RecvError { _ => "channel closed" });

/// Why no value could be received at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// None has been sent, but one may be.
    Empty,
    /// None will be sent, or it has already been received.
    Closed,
}

error_messages!(TryRecvError { Self::Empty => "channel empty", Self::Closed => "channel closed" });
