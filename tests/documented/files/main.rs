//! `fs`, and the standard streams.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "some tests are for other systems")
)]

mod directories;
mod file;
mod options;
mod paths;
mod pool;
mod setup;
mod stdio;
#[cfg(windows)]
mod windows;
