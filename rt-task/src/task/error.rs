//! Why a task gave no output.

#![forbid(unsafe_code)]

use std::any::Any;
use std::{error, fmt, io};

use parking_lot::Mutex;

use crate::base::contained::{Contained, Panic};
use crate::info::Id;

/// A task was cancelled, or it panicked.
pub struct JoinError {
    id: Id,
    /// The lock makes the error `Sync`, which a payload need not be. The box keeps results small.
    /// An `unwrap` drops the payload as it unwinds.
    panic: Option<Box<Contained<Mutex<Panic>>>>,
}

impl JoinError {
    #[inline]
    pub(crate) fn new(id: Id, panic: Option<Panic>) -> Self {
        Self { id, panic: panic.map(|panic| Box::new(Contained::new(Mutex::new(panic)))) }
    }

    /// Whether the task was aborted, or dropped when its runtime shut down.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked, in a poll or in its future's destructor.
    #[inline]
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The panic's payload, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    /// If the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send + 'static> {
        self.try_into_panic().expect("`into_panic` on a cancelled task; check `is_panic` first")
    }

    /// The panic's payload, or the error back if the task was cancelled.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send + 'static>, Self> {
        match self.panic {
            Some(panic) => Ok(panic.into_inner().into_inner()),
            None => Err(self),
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The panic's message, if its payload is text.
    fn message(&self) -> Option<String> {
        message_of(&self.panic.as_ref()?.lock()).map(String::from)
    }
}

pub(crate) fn message_of(panic: &Panic) -> Option<&str> {
    panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref().map(String::as_str))
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_panic(), self.message()) {
            (false, _) => write!(f, "task {} was cancelled", self.id),
            (true, None) => write!(f, "task {} panicked", self.id),
            (true, Some(text)) => write!(f, "task {} panicked with message {text:?}", self.id),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_panic(), self.message()) {
            (false, _) => write!(f, "JoinError::Cancelled({:?})", self.id),
            (true, None) => write!(f, "JoinError::Panic({:?}, ...)", self.id),
            (true, Some(text)) => write!(f, "JoinError::Panic({:?}, {text:?}, ...)", self.id),
        }
    }
}

impl error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(if error.is_panic() { "task panicked" } else { "task was cancelled" })
    }
}
