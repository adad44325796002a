//! Accepted bytes on a disk that fills up, takes part of a write, and is interrupted.
//!
//! It is a program of its own, because it replaces libc's `write`.
#![cfg(all(not(rt_loom), target_os = "linux"))]

mod faulty;
mod full;
#[expect(dead_code, reason = "it is shared")]
#[path = "../io/isolation.rs"]
mod isolation;
#[expect(dead_code, unused_imports, unused_macros, reason = "it is shared")]
#[path = "../io/probes.rs"]
mod probes;
mod random;
