//! The workloads, written once against `tokio::` and built twice: `on-tokio` gives that name to
//! Tokio, and `on-rt` to rt. Each module after the first five is a subject, which adds its own rows.
#![forbid(unsafe_code)]

// rt has `CancellationToken` and `TaskTracker` itself, under the paths that tokio-util gives them.
#[cfg(feature = "rt")]
extern crate tokio as tokio_util;

mod actor;
mod axum_server;
mod background;
mod caller;
mod runtime;

mod alone;
mod blocking;
mod broadcasts;
mod channels;
mod combinators;
mod costs;
mod foreign;
mod http;
mod latency;
mod lateness;
mod lifecycle;
mod loads;
mod local;
mod locks;
mod macros;
mod many;
mod native;
mod on_smol;
mod parallel;
mod pipeline;
mod priorities;
mod rates;
mod servers;
mod service;
mod shim;
mod sockets;
mod streams;
mod tail;
mod tasks;
mod time;
mod unix;

use harness::Side;

fn main() -> std::process::ExitCode {
    harness::main(if cfg!(feature = "rt") { Side::Ours } else { Side::Peer })
}
