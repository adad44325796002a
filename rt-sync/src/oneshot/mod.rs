//! A channel for one value.
