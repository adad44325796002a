//! What a signal handler rings to wake a thread. Each system has its own `Bell`, with the same methods.

#[cfg_attr(target_os = "linux", path = "semaphore.rs")]
#[cfg_attr(not(target_os = "linux"), path = "socket.rs")]
mod sys;

pub(super) use self::sys::Bell;
