//! Sockets, pipes and `AsyncFd`, on loopback and in temporary folders.

mod async_fd;
mod probes;
mod tcp;
