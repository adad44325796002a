//! Windows.

#[cfg(any(feature = "fs", feature = "io-std", feature = "net"))]
#[macro_use]
mod traits;

#[cfg(any(feature = "fs", feature = "io-std"))]
pub(crate) mod blocking;
#[cfg(feature = "fs")]
pub(crate) mod device;
#[cfg(feature = "net")]
pub(crate) mod net;
#[cfg(feature = "process")]
pub(crate) mod process;
#[cfg(feature = "signal")]
pub(crate) mod signal;
#[cfg(feature = "io-std")]
pub(crate) mod stdio;
#[cfg(feature = "fs")]
mod transfer;

/// The outcome of a call that gives zero for a failure.
pub(crate) fn check(returned: i32) -> std::io::Result<()> {
    if returned == 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}
