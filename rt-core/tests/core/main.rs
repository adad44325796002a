//! The promises of rt-core, through its public API.

mod blocking;
mod diagnostics;
mod fairness;
mod hosted;
mod join_set;
mod local;
mod probes;
mod readiness;
mod rescue;
mod runtimes;
mod seeds;
mod shutdown;
mod tasks;
