//! The locks, signals, cells, tokens and trackers.
#![cfg(not(rt_loom))]

mod barrier;
mod budget;
mod cancel_safety;
mod guards;
mod notify;
mod once;
mod probe;
mod properties;
mod runtime;
mod scale;
mod semaphore;
mod threads;
mod token;
mod tracker;
mod traits;
mod wakers;
