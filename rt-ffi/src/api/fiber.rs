//! Fibers
