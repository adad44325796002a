#![doc = include_str!("../README.md")]

pub mod io;
#[cfg(feature = "net")]
pub mod net;
#[cfg(feature = "signal")]
pub mod signal;
