//! The channels, polled by hand, on another executor and from plain threads.

mod bounds;
mod broadcast;
mod mpsc;
mod mpsc_model;
mod oneshot;
#[cfg(feature = "time")]
mod runtime;
mod threads;
mod watch;
