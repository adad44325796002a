//! What fibers ask of the platform: memory with guards, a handler for faults, and a mark on threads.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(super) use self::system::*;
