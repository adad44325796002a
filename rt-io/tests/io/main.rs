//! All of rt-io, on real runtimes: loopback sockets, temporary folders, and children of its own.
#![cfg(not(rt_loom))]
#![cfg_attr(
    not(all(target_os = "linux", target_env = "gnu", not(rt_portable))),
    allow(dead_code, unused_imports, reason = "some tests are for Linux alone")
)]

#[cfg(unix)]
mod faults;
#[cfg(unix)]
mod forks;
mod isolation;
#[cfg(unix)]
mod kin;
mod net;
#[cfg(unix)]
mod paused;
mod probes;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod scale;
mod streams;
#[cfg(windows)]
mod windows;
