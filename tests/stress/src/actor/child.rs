//! Waiting for actors.

use std::sync::Weak;

use super::place::{Death, End};
use super::{Actor, wait};

/// An actor, as seen by the one that cast it. Dropping this lets it run on.
pub struct Child {
    pub(super) end: End,
    pub(super) listed: Weak<str>,
    pub(super) doomed: bool,
}

impl Actor {
    /// Gives the child's count, or `None` if it died.
    pub async fn join(&mut self, mut child: Child) -> Option<u64> {
        let end = wait!(self, &mut child.end);
        assert_eq!(child.listed.strong_count(), 0, "a handle resolved before its future's drop");
        match end {
            Ok(count) => return Some(count.get()),
            Err(Death::Panicked) => assert!(self.stage.plan.is_deadly()),
            Err(Death::Cancelled) => {
                assert!(child.doomed || self.stage.is_shutting_down(), "nobody cancelled this task")
            }
        }
        None
    }

    /// Waits for all of them, and gives the sum of their counts unless any died.
    pub async fn join_all(&mut self, children: Vec<Child>) -> Option<u64> {
        let mut total = Some(0);
        for child in children {
            let count = self.join(child).await;
            total = total.zip(count).map(|(total, count)| total + count);
        }
        total
    }
}
