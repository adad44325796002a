//! What I/O asks of the system, and that `std` and rt-io lack or have only for one system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(super) use self::system::*;
