//! Signals: a handler that counts them, and a thread that wakes their listeners.

/// What a signal handler rings to wake a thread. Each kind has the same methods.
#[cfg_attr(all(target_os = "linux", not(rt_portable)), path = "semaphore.rs")]
#[cfg_attr(not(all(target_os = "linux", not(rt_portable))), path = "socket.rs")]
mod bell;
mod handler;
mod paused;
mod relay;

pub(crate) use libc::SIGINT as CTRL_C;

pub(crate) use self::relay::Subscription;
