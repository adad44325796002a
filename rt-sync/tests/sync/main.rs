//! Every primitive, polled by hand, on other executors, from plain threads and on rt's own runtimes.
#![cfg(not(rt_loom))]

mod across;
mod allocator;
mod channels;
mod locks;
mod probe;
