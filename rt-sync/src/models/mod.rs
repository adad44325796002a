//! Loom models of every protocol in this crate.

mod channels;
mod locks;
