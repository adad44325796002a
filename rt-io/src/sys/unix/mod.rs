//! Linux, macOS and FreeBSD.
//!
//! Each call that only Linux has is beside a portable one, which `--cfg rt_portable` selects on
//! Linux too, so that it can be tested there.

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
