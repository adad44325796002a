//! All that differs between systems, except the public modules that are named after one, and
//! `process::pipes`, which is built from public types.
//!
//! `unix` and `windows` have the same interface:
//!
//! | module | gives |
//! | --- | --- |
//! | `traits` | macros for the traits that borrow or transfer a descriptor, a socket or a handle |
//! | `net` | new and accepted sockets, the start of a connection, the flags of calls |
//! | `device` | an open file, as jobs on the blocking pool use it |
//! | `blocking` | blocking until a file is ready |
//! | `stdio` | the standard streams, under the standard library's locks and without them |
//! | `process` | starting a child, and waiting for its end |
//! | `signal` | a subscription to a signal or a console event |
//!
//! The files beside this one serve both.

#[cfg(all(
    not(any(unix, windows)),
    any(feature = "fs", feature = "io-std", feature = "net", feature = "signal")
))]
compile_error!(
    "this target has no files, standard streams, sockets, processes or signals: turn off the \
     features `full`, `fs`, `io-std`, `net`, `process` and `signal`. `io-util`, `macros`, `rt`, \
     `sync` and `time` work here"
);

#[cfg(all(any(unix, windows), feature = "signal"))]
pub(crate) mod arrivals;
#[cfg(all(any(unix, windows), feature = "net"))]
mod fill;
#[cfg(feature = "io-util")]
mod find;
#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
#[cfg(any(unix, windows))]
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[macro_use]
mod os;
#[cfg(all(any(unix, windows), any(feature = "fs", feature = "io-std")))]
pub(crate) mod retry;

#[cfg(all(any(unix, windows), feature = "net"))]
pub(crate) use self::fill::fill;
#[cfg(feature = "io-util")]
pub(crate) use self::find::find;
#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
#[cfg(any(unix, windows))]
pub(crate) use self::os::*;
