//! Tasks that stay on one worker.
//!
//! A pinned task is in its worker's list of owned tasks, and that list's key tells a waker which
//! worker to send it to. Its queues cannot be stolen from, so nothing can balance such tasks later.
//! They are spread over the workers as they are pinned.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::task::{Context, Poll};

use rt_task::{Task, inspect, spin};

use super::{Worker, with_current};
use crate::policy::sharing::pins_elsewhere;
use crate::queue::Arrival;
use crate::scheduler::shutdown::finish_in_background;

/// Pins the task that is being polled to a worker: from then on only that worker polls it, and drops it,
/// at an abort and at shutdown too. A worker changes threads only in `block_in_place`, or on
/// `current_thread`, where it is whichever thread is in `block_on`.
///
/// Call it in each poll until it is ready. It is pending, and wakes the task, while that is on its way
/// to a worker that has fewer pinned tasks than this one. A few tasks stay together, as do short ones.
///
/// It does nothing unless the caller is a task of a `multi_thread` runtime.
#[inline]
pub fn pin_to_worker(cx: &mut Context<'_>) -> Poll<()> {
    // A dump polls a task that is not pinned yet on a thread that has no worker.
    let is_outside_a_dump = || inspect::own_waker(cx.waker()).is_none();
    if with_current(|worker| worker.map_or_else(is_outside_a_dump, Worker::pin_current)) {
        return Poll::Ready(());
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

#[derive(Default)]
pub(super) struct Placement {
    /// Where the last task was pinned, and how many that worker then had.
    last: Cell<(usize, usize)>,
    /// How many times a sibling has been considered. They take turns.
    turns: Cell<usize>,
}

impl Worker<'_> {
    /// Returns whether the task may go on here.
    fn pin_current(&self) -> bool {
        let polled = || self.state.polling.task().map(|task| task.id);
        if self.scheduler.is_current_thread() || polled() != rt_task::try_id() {
            return true;
        }
        if !self.classes.current_class().is_pinned() {
            let index = self.place();
            let owned_tasks = &self.scheduler.workers[index].owned_tasks;
            let pinned_to = owned_tasks.pin_current();
            self.placement.last.set((index, owned_tasks.pinned()));
            return pinned_to.is_none_or(|index| index == self.index);
        }
        true
    }

    /// The worker for a task that is about to be pinned.
    fn place(&self) -> usize {
        let (workers, Placement { last, turns }) = (&self.scheduler.workers, &self.placement);
        let pinned = |index: usize| workers[index].owned_tasks.pinned();
        let mut sibling = self.index;
        let theirs = || {
            let turn = turns.replace(turns.get().wrapping_add(1));
            sibling = (self.index + 1 + turn % (workers.len() - 1)) % workers.len();
            pinned(sibling)
        };
        let last_is_alive = || pinned(last.get().0) >= last.get().1;
        let moves = self.has_siblings && pins_elsewhere(pinned(self.index), last_is_alive, theirs);
        if moves { sibling } else { self.index }
    }

    #[inline(always)]
    pub(super) fn may_run(&self, task: &Task) -> bool {
        task.pinned_to().is_none_or(|index| index == self.index)
    }

    /// Sends a task to the sibling that it is pinned to.
    #[inline(never)]
    pub(super) fn forward(&self, task: Task) {
        let is_event = self.classes.current().is_urgent();
        self.scheduler.inject(if is_event { Arrival::Woken } else { Arrival::Spawned }, task);
    }

    /// Once the runtime has closed: cancels the tasks that no other thread may, and any that are queued with them.
    pub(super) fn cancel_pinned(&self) {
        let (scheduler, owned_tasks) = (self.scheduler, &self.state.owned_tasks);
        if owned_tasks.pinned() == 0 {
            return;
        }
        let take = || {
            Vec::from_iter(self.classes.take_all().into_iter().chain(self.state.inbox.take_all()))
        };
        owned_tasks.abort_all();
        while owned_tasks.pinned() > 0 {
            let mut tasks = take();
            if tasks.is_empty() {
                // The rest are about to be queued by a waker, or by the sibling that pinned them.
                // Or one is in `block_in_place`, and may be waiting for a task that only the thread
                // that finishes the shutdown will drop. So that thread is started now.
                finish_in_background(scheduler);
                spin::wait_until(|| {
                    tasks = take();
                    !tasks.is_empty() || owned_tasks.pinned() == 0
                });
            }
            scheduler
                .pool
                .admit_during(|| tasks.into_iter().for_each(|task| scheduler.cancel(task)));
        }
    }
}
