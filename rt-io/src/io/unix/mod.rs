//! Waiting for any descriptor that the system can poll.

mod async_fd;
mod guard;

pub use self::async_fd::{AsyncFd, AsyncFdRegisterError};
pub use self::guard::{AsyncFdReadyGuard, AsyncFdReadyMutGuard, TryIoError};
