//! `fs`, and the standard streams.

mod directories;
mod file;
mod options;
mod paths;
mod pool;
mod setup;
mod stdio;
