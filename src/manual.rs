//! The pages whose Rust samples run as doctests. `tests/system/manual.rs` fails if one is missing.

#[doc = include_str!("../docs/backpressure.md")]
mod backpressure {}

#[doc = include_str!("../docs/cancellation.md")]
mod cancellation {}

#[doc = include_str!("../docs/guide.md")]
mod guide {}

#[doc = include_str!("../docs/blocking.md")]
mod blocking {}

#[doc = include_str!("../docs/time.md")]
mod time {}

#[doc = include_str!("../docs/scheduling.md")]
mod scheduling {}

#[doc = include_str!("../docs/tasks.md")]
mod tasks {}

#[doc = include_str!("../docs/files.md")]
mod files {}

// These two pages have examples for Unix.
#[cfg(unix)]
#[doc = include_str!("../docs/processes.md")]
mod processes {}

#[cfg(unix)]
#[doc = include_str!("../docs/io.md")]
mod io {}

#[doc = include_str!("../docs/diagnostics.md")]
mod diagnostics {}

#[doc = include_str!("../README.md")]
mod readme {}
