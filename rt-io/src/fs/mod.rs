//! Files and directories, on the blocking pool. Using them outside a runtime panics.
//!
//! Each call is a trip to another thread, so prefer few large ones: [`read`] and [`write()`] for a
//! whole file, a `BufReader` or `BufWriter` around a [`File`], or several calls of `std::fs` in one
//! `spawn_blocking`. For a named pipe, prefer `net::unix::pipe` or `net::windows::named_pipe`,
//! which hold no thread while they wait.
//!
//! # Cancel safety
//! A call that has begun runs to its end even if its future is dropped. So those that only look are
//! cancel-safe, and those that change something may have done so.

mod buffer;
mod dir_builder;
mod file;
mod file_times;
mod jobs;
mod open_options;
mod paths;
mod read_dir;
mod unwritten;

pub use self::dir_builder::DirBuilder;
pub use self::file::File;
pub use self::file_times::FileTimes;
pub use self::open_options::OpenOptions;
pub use self::paths::*;
pub use self::read_dir::{DirEntry, ReadDir, read_dir};
