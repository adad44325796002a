//! The channels, polled by hand, on another executor and from plain threads.

mod bounds;
mod broadcast;
mod budget;
mod memory;
mod mpsc;
mod mpsc_model;
mod oneshot;
mod probe;
#[cfg(feature = "time")]
mod runtime;
mod threads;
mod watch;
