//! Who is owed time, for the next thread that takes up queues which still have tasks.

use rt_task::Class;

use super::{Barrier, Shares};
use crate::queue::Lane;

/// Without it, a program that makes many short calls of `block_on`, or ticks, would start a new round
/// with each, and never reach the tasks whose turn comes later.
#[derive(Default)]
pub(crate) struct Standing {
    pub(crate) classes: Option<Shares<Class>>,
    pub(crate) lanes: Vec<(Class, LaneStanding)>,
}

pub(crate) struct LaneStanding {
    pub(crate) shares: Shares<Lane>,
    pub(crate) yielded: Barrier,
    pub(crate) overtaking: Barrier,
    pub(crate) settled_at: u64,
}
