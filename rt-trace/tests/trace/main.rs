//! The profile, the timeline, and the variables that ask for them.

mod dumps_and_stalls;
mod environment;
mod labels;
mod probes;
mod profile;
mod streams;
mod timeline;
