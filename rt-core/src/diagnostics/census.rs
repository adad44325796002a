//! What other threads may know of a `LocalSet`'s tasks, which belong to no worker.

use std::sync::Arc;

use rt_task::{Polling, Roster};

use super::metrics::Count;
use crate::Handle;
use crate::scheduler::next_id;

/// Only the set's own thread writes it.
pub(crate) struct Census {
    pub(crate) id: u64,
    /// Its clock is [`rough_millis`](crate::reactor::rough_millis).
    pub(crate) roster: Roster,
    pub(crate) polling: Polling,
    /// The tasks that have not ended.
    pub(crate) alive: Count,
}

impl Census {
    pub(crate) fn new() -> Self {
        Self {
            id: next_id(),
            roster: Roster::new(),
            polling: Polling::default(),
            alive: Count::default(),
        }
    }
}

/// Keeps a census in a runtime's dumps.
pub(crate) struct Listing {
    pub(crate) runtime: Handle,
    id: u64,
}

impl Listing {
    pub(crate) fn new(runtime: Handle, census: &Arc<Census>) -> Self {
        runtime.scheduler.outside.local_sets.lock().insert(census.id, Arc::clone(census));
        Self { runtime, id: census.id }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.runtime.scheduler.outside.local_sets.lock().remove(&self.id);
    }
}
