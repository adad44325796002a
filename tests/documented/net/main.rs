//! `net`, `io::unix`, `io::Interest` and `io::Ready`, on loopback and in temporary folders.

mod async_fd;
mod datagrams;
mod interest;
mod options;
mod panics;
mod pipes;
mod probes;
mod streams;
mod tcp;
mod unix;
