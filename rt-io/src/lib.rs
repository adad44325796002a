#![doc = include_str!("../README.md")]

// The modules are in layers, and each uses only those on lower lines:
//
//   process            children, whose pipes are made of `net` on Unix and of `fs` on Windows
//   fs, net, signal    the other kinds of I/O
//   io                 the traits, what is built on them, the standard streams and `AsyncFd`
//   offload            calls on the blocking pool
//   sys                system calls, behind one interface for Unix and Windows
//   runtime, mutex     the current runtime and its shutdown; locking

#[macro_use]
mod sys;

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
#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
mod runtime;
#[cfg(all(any(unix, windows), feature = "signal"))]
pub mod signal;
