//! Why a value could not be sent, or waited for.

use crate::fmt_macros::{error_messages, opaque_debug};

/// There is no receiver. Holds the value, which was not stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

opaque_debug!(SendError<T>);
error_messages!(SendError<T> { _ => "channel closed" });

/// Every sender has been dropped.
#[derive(Clone, Debug)]
pub struct RecvError(pub(super) ());

error_messages!(RecvError { _ => "channel closed" });
