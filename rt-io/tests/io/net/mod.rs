//! Sockets, pipes and `AsyncFd`, on loopback and in temporary folders.

mod async_fd;
mod datagrams;
mod pipes;
mod process;
mod scheduling;
mod streams;
mod tcp;
mod traits;
mod unix;
