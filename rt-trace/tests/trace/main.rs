//! The profile, the timeline, and the variables that ask for them.

mod dumps_and_stalls;
mod environment;
mod labels;
mod probes;
mod profile;
#[cfg(unix)]
mod streams;
mod timeline;
#[cfg(windows)]
mod windows;
