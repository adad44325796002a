//! Signals: a handler that counts them, and a thread that wakes their listeners.

mod dispatcher;
mod handler;
mod paused;
/// How a signal handler wakes the dispatcher thread. Both files have the same interface.
#[cfg_attr(all(target_os = "linux", not(rt_portable)), path = "semaphore.rs")]
#[cfg_attr(not(all(target_os = "linux", not(rt_portable))), path = "socket.rs")]
mod wakeup;

pub(crate) use libc::SIGINT as CTRL_C;

pub(crate) use self::dispatcher::Subscription;
