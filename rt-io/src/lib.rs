#![doc = include_str!("../README.md")]

#[macro_use]
mod sys;

#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
mod context;
#[cfg(all(any(unix, windows), feature = "fs"))]
pub mod fs;
pub mod io;
#[cfg(all(test, rt_loom, feature = "signal"))]
mod models;
#[cfg(any(feature = "fs", feature = "io-std", all(unix, feature = "net"), feature = "signal"))]
mod mutex;
#[cfg(all(any(unix, windows), feature = "net"))]
pub mod net;
/// What there is of networking without the feature `net`.
#[cfg(not(all(any(unix, windows), feature = "net")))]
pub mod net {
    mod addresses;

    pub use self::addresses::ToSocketAddrs;
}
#[cfg(any(feature = "fs", feature = "io-std", feature = "net"))]
#[cfg(any(unix, windows))]
mod offload;
#[cfg(all(any(unix, windows), feature = "process"))]
pub mod process;
#[cfg(all(any(unix, windows), any(feature = "fs", feature = "io-std")))]
mod shutdown;
#[cfg(all(any(unix, windows), feature = "signal"))]
pub mod signal;
