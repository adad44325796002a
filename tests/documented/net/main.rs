//! `net`, `io::unix`, `io::Interest` and `io::Ready`, on loopback and in temporary folders.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "some tests are for other systems")
)]

#[cfg(unix)]
mod async_fd;
mod datagrams;
mod interest;
#[cfg(windows)]
mod named_pipes;
mod options;
#[cfg(unix)]
mod panics;
#[cfg(unix)]
mod pipes;
mod probes;
mod streams;
mod tcp;
#[cfg(unix)]
mod unix;
