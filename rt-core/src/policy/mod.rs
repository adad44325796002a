//! The scheduler's decisions. Lengths and times go in and a decision comes out: nothing here reads
//! a clock, takes a lock or touches a task, so its tests make the times up.

#![forbid(unsafe_code)]

mod barrier;
mod flows;
mod shares;
pub(crate) mod sharing;
mod sites;
mod standing;
pub(crate) mod tuning;

pub(crate) use self::barrier::Barrier;
pub(crate) use self::shares::{Set, Shares};
pub(crate) use self::sites::Sites;
pub(crate) use self::standing::{LaneStanding, Standing};
