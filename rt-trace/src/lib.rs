#![doc = include_str!("../README.md")]
#![cfg_attr(target_family = "wasm", allow(dead_code, reason = "only `environment` uses it"))]

// The modules are in layers, and each uses only those on lower lines:
//
//   environment              starts and writes reports as the environment variables ask
//   profile, timeline        the two kinds of report
//   session, sys             the runtime's observer; files and signals on each system
//   clock, names, stderr     timestamps; grouping by name; messages

mod clock;
// WebAssembly has no environment variables.
#[cfg(not(target_family = "wasm"))]
mod environment;
mod names;
mod profile;
mod session;
mod stderr;
mod sys;
mod timeline;

#[cfg(all(test, rt_loom))]
mod models;

pub use names::group_by_name;
pub use profile::{Profile, Profiler, Site};
pub use timeline::{Recorder, Timeline};
