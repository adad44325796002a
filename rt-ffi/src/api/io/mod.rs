//! Streams, sockets, files, processes, signals and the host's own descriptors

mod address;
mod bind;
mod blocking;
mod connect;
mod drive;
mod ends;
mod file;
mod input;
mod listener;
mod process;
mod signal;
mod stream;
mod sys;
mod tcp;
mod udp;
mod watch;
