//! Sockets and other descriptors

mod tcp;
mod watch;
