//! All of rt-io, on real runtimes: loopback sockets, temporary folders, and children of its own.
#![cfg(not(rt_loom))]

mod faults;
mod forks;
mod isolation;
mod kin;
mod net;
mod paused;
mod probes;
mod scale;
mod streams;
