//! What a runtime can say about itself. Everything here is always kept, and costs a poll a few
//! stores to its worker's own memory.

#![forbid(unsafe_code)]

pub(crate) mod census;
pub(crate) mod dump;
pub(crate) mod metrics;
pub(crate) mod names;
pub(crate) mod observer;
pub(crate) mod stall;

use crate::scheduler::Scheduler;

impl Scheduler {
    /// The last task and job have ended.
    pub(crate) fn close_diagnostics(&self) {
        self.attended.close();
        if let Some(monitor) = &self.stall_monitor {
            monitor.stop();
        }
    }
}
