//! What every program must satisfy, whatever it does.
//!
//! One program runs at a time, so the records are statics. Those that are written at every step
//! use `Relaxed`: an ordering here could stand in for one that the runtime lacks.

pub mod census;
pub mod ledger;
pub mod roster;
pub mod transcript;
pub mod watchdog;
