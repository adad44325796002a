//! The promises of rt-core, through its public API.

mod blocking;
mod bounds;
mod diagnostics;
#[cfg(target_os = "linux")]
mod epoll;
mod fairness;
mod faults;
#[cfg(unix)]
mod hosted;
mod join_set;
mod layers;
mod local;
mod pinning;
mod probes;
mod programs;
mod readiness;
mod rescue;
mod runtimes;
mod seeds;
mod shutdown;
mod tasks;
mod unhandled_panic;
