#![doc = include_str!("../README.md")]

#[macro_use]
mod sys;

#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
mod context;
#[cfg(feature = "fs")]
pub mod fs;
pub mod io;
#[cfg(all(test, rt_loom, feature = "signal"))]
mod models;
#[cfg(any(feature = "fs", feature = "io-std", all(unix, feature = "net"), feature = "signal"))]
mod mutex;
#[cfg(feature = "net")]
pub mod net;
#[cfg(any(feature = "fs", feature = "io-std", feature = "net"))]
mod offload;
#[cfg(feature = "process")]
pub mod process;
#[cfg(feature = "signal")]
pub mod signal;
