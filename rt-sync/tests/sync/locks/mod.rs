//! The locks, signals, cells, tokens and trackers.

mod barrier;
mod cancel_safety;
mod guards;
mod notify;
mod once;
mod properties;
mod runtime;
mod semaphore;
mod threads;
mod token;
mod tracker;
