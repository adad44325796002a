//! All that differs between systems, but for the public modules that are named after one.
//!
//! `unix` and `windows` have the same interface:
//!
//! | module | gives |
//! | --- | --- |
//! | `traits` | macros for the traits that lend or pass on a descriptor, a socket or a handle |
//! | `net` | new and accepted sockets, the start of a connection, the flags of calls |
//! | `device` | an open file, as its jobs use it |
//! | `blocking` | a thread's wait for a file |
//! | `stdio` | the standard streams, under the standard library's locks and without them |
//! | `process` | starting a child, its pipes, and waiting for its end |
//! | `signal` | a subscription to a signal or a console event |

#[cfg(all(
    not(any(unix, windows)),
    any(feature = "fs", feature = "io-std", feature = "net", feature = "signal")
))]
compile_error!(
    "this target has no files, standard streams, sockets, processes or signals: turn off the \
     features `full`, `fs`, `io-std`, `net`, `process` and `signal`. `io-util`, `macros`, `rt`, \
     `sync` and `time` work here"
);

#[cfg(feature = "io-util")]
mod find;
#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
#[cfg(any(unix, windows))]
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[macro_use]
mod os;

#[cfg(feature = "io-util")]
pub(crate) use self::find::find;
#[cfg(any(feature = "fs", feature = "io-std", feature = "net", feature = "signal"))]
#[cfg(any(unix, windows))]
pub(crate) use self::os::*;
