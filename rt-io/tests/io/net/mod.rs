//! Sockets, pipes and `AsyncFd`, on loopback and in temporary folders.

#[cfg(unix)]
mod async_fd;
mod datagrams;
#[cfg(unix)]
mod descriptors;
#[cfg(target_os = "linux")]
pub mod full_peers;
#[cfg(unix)]
mod pipes;
#[cfg(unix)]
mod process;
#[cfg(target_os = "linux")]
mod readiness;
mod scheduling;
mod streams;
mod tcp;
mod traits;
#[cfg(unix)]
mod unix;
