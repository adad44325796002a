#![doc = include_str!("../README.md")]

mod clock;
mod destination;
mod dump_signal;
mod environment;
mod names;
mod profile;
mod session;
mod startup;
mod stream;
mod timeline;

#[cfg(all(test, rt_loom))]
mod models;

pub use names::group_by_name;
pub use profile::{Profile, Profiler, Site};
pub use timeline::{Recorder, Timeline};
