//! Sockets, pipes and `AsyncFd`, on loopback and in temporary folders.

mod async_fd;
mod datagrams;
mod descriptors;
pub mod full_peers;
mod pipes;
mod process;
mod readiness;
mod scheduling;
mod streams;
mod tcp;
mod traits;
mod unix;
