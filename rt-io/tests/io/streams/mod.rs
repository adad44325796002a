//! The I/O traits and what is built on them, files, the standard streams, signals and processes.

mod buffered;
mod copy;
mod duplex;
mod extensions;
mod file;
mod file_drop;
#[cfg(unix)]
mod file_kinds;
mod mocks;
mod paths;
#[cfg(unix)]
mod process;
mod read_buf;
#[cfg(unix)]
mod signal;
mod stdio;
#[cfg(unix)]
mod stdio_process;
mod traits;
