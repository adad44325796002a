//! The credit of each class and lane, kept for the next thread that runs a `current_thread`
//! runtime's tasks.

use rt_task::Class;

use super::{Barrier, Shares};
use crate::queue::Lane;

/// Without it, each `block_on` or `tick` would start with fresh credit. A program that makes many
/// short calls would then never reach the lanes that come later in a round.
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
