#![doc = include_str!("../README.md")]
#![cfg_attr(target_family = "wasm", allow(dead_code, reason = "the variables use it"))]

mod clock;
mod names;
mod profile;
mod session;
mod sys;
mod timeline;

// WebAssembly has no environment variables.
cfg_if::cfg_if! {
    if #[cfg(not(target_family = "wasm"))] {
        mod destination;
        mod environment;
        mod startup;
    }
}

#[cfg(all(test, rt_loom))]
mod models;

pub use names::group_by_name;
pub use profile::{Profile, Profiler, Site};
pub use timeline::{Recorder, Timeline};
