//! What needs `--cfg tokio_unstable`.

#![cfg(tokio_unstable)]

mod event_loop;
mod histograms;
mod hooks;
mod metrics;
mod panics;
#[expect(dead_code)]
#[path = "../runtime/probes.rs"]
mod probes;
mod settings;
mod spans;
