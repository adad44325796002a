//! Loom models of the channels.
