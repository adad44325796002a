#![doc = include_str!("../README.md")]

pub mod io;
#[cfg(feature = "net")]
pub mod net;
