//! The I/O traits and what is built on them, files, the standard streams, signals and processes.

mod buffered;
mod copy;
mod duplex;
mod extensions;
mod file;
mod file_drop;
mod file_kinds;
mod mocks;
mod paths;
mod process;
mod read_buf;
mod signal;
mod stdio;
mod stdio_process;
mod traits;
