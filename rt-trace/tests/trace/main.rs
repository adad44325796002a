//! The profile, the timeline, and the variables that ask for them.

mod environment;
mod labels;
mod probes;
mod profile;
mod streams;
mod timeline;
