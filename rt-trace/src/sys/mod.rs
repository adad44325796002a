//! What the crate asks of the system: files for timelines, and a signal for dumps.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_family = "wasm", path = "wasm.rs")]
mod system;

pub(crate) use self::system::*;

/// What to do about a FIFO that nothing reads yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NoReader {
    Wait,
    /// Fail with [`std::io::ErrorKind::NotConnected`].
    Fail,
}
