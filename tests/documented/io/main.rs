//! The traits and adapters of `io`.
