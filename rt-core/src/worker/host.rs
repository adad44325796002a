//! A `current_thread` worker inside another event loop, which does the waiting for it.

use std::time::Duration;

use super::Worker;
use crate::reactor::{Wait, now};

/// How long a tick goes on starting tasks. It trades the host's latency against its overhead.
const TICK_TIME: Duration = Duration::from_micros(500);

impl Worker<'_> {
    /// Runs what is ready, for a bounded time. Returns true if there is more; otherwise the worker
    /// is left as if it slept, so that whatever would wake it makes its poller readable.
    pub(crate) fn tick(&self) -> bool {
        let end = now() + TICK_TIME;
        self.serve_descriptors(self.index, Wait::No);
        self.end_batch();
        while !self.scheduler.is_closed() {
            if self.countdown.get() == 0 {
                if now() >= end {
                    break;
                }
                self.end_batch();
            }
            let Some(task) = self.next_task() else { break };
            self.poll(task);
        }
        let is_open = self.station.poller.is_open();
        let _ = self.scheduler.idle.lie_down(self.index, true);
        !self.scheduler.is_closed() && (self.backlog() > 0 || !self.prepare_to_wait(is_open))
    }
}
