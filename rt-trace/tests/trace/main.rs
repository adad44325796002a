//! The profile, the timeline, and the variables that ask for them.

mod environment;
mod labels;
mod probes;
mod profile;
#[cfg(unix)]
mod streams;
mod timeline;
