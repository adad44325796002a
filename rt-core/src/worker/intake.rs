//! Taking tasks from the injection queue.

use std::time::Duration;

use super::Worker;
use super::grain::MAX_BATCH;
use crate::reactor::now;
use crate::scheduler::Scheduler;
use crate::scheduler::station::Sharing;

/// How long a worker that has caught up with a stream of tasks lets the next ones gather. Each look
/// costs the injector a cache miss, so this trades their latency against its speed.
const GATHER_TIME: Duration = Duration::from_micros(2);

impl Worker<'_> {
    /// Moves injected tasks to the back of the queue, where neither kind can starve the other.
    pub(super) fn take_injected(&self) {
        let Scheduler { injected, stations, .. } = self.scheduler;
        let waiting = injected.len();
        let share = if self.scheduler.is_current_thread() {
            waiting
        } else if self.station.sharing() == Sharing::Nothing {
            waiting.min(MAX_BATCH as usize)
        } else if self.station.queue.len() == 0 {
            waiting.div_ceil(stations.len()).min(MAX_BATCH as usize)
        } else {
            self.grain.borrow().batch() as usize
        };
        for task in std::iter::from_fn(|| injected.pop()).take(share) {
            task.prefetch();
            self.queue.push(task);
        }
        let caught_up = share > 1 && share == waiting;
        self.next_intake.set(caught_up.then(|| now() + GATHER_TIME));
    }

    /// Queues tasks that were admitted while nobody held the worker.
    pub(crate) fn take_in(&self, tasks: Vec<rt_task::Task>) {
        tasks.into_iter().for_each(|task| self.queue.push(task));
    }

    /// Before queueing a task on `current_thread`, which is first in, first out, wherever the
    /// earlier ones came from.
    #[inline]
    pub(super) fn keep_order(&self) {
        if self.scheduler.is_current_thread() && !self.scheduler.injected.is_empty() {
            self.take_injected();
        }
    }

    /// For a worker with nothing else to do.
    pub(super) fn let_stream_gather(&self) {
        if let Some(until) = self.next_intake.take().filter(|_| !cfg!(rt_loom)) {
            while now() < until {
                std::hint::spin_loop();
            }
        }
    }
}
