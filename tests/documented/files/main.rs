//! `fs`, and the standard streams.
