//! Loom models, and the executor that they share.
//!
//! # Protocols
//!
//! Paths are under `src/`. A model is given by its file, or by the start of its name.
//!
//! - A task's state: run, drop, wake, clone, abort, join, detach and the roster's walks, each
//!   against each. Code: `task/state.rs`, `task/cell.rs`. Models: `models/pairs.rs`,
//!   `two_wakes_and_an_abort_…`, `an_abort_that_races_…`, `a_joiner_is_woken_…`,
//!   `an_abort_publishes_…`, `a_wake_that_merges_…`, `a_claim_for_a_dump_…`.
//! - A task's count: a drop against a late count, the last handle against the last waker.
//!   Code: `task/state.rs`, `poll/poll_state.rs`. Models: `a_waker_dropped_before_…`,
//!   `the_last_of_a_finished_…`.
//! - A roster's drop against a wake. Code: `task/roster.rs`. Models: `abort_all_ends_a_task_…`.
//! - A wake against a thread going to sleep. Code: `park.rs`. Models: `a_parked_thread_sees_…`.
//! - The spin lock. Code: `base/spin.rs`. Models: `models/spin.rs`.
//! - A record of the ledger: a reader against its closing and reopening. Code: `ledger/record.rs`.
//!   Models: `models/ledger.rs`.

mod ledger;
mod pairs;
mod spin;
mod task;

use std::future::poll_fn;
use std::task::{Poll, Waker};

use crate::loom::{Plain, Queue, thread};
use crate::{JoinHandle, Ran, Roster, Task};

/// `Arc`s here are std's, which loom cannot see, so that they order nothing.
type Shared<T> = std::sync::Arc<T>;

#[derive(Clone, Default)]
struct Executor {
    queue: Shared<Queue<Task>>,
    roster: Shared<Roster>,
}

impl Executor {
    fn spawn<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> (Task, JoinHandle<T>) {
        let queue = Shared::clone(&self.queue);
        crate::spawn(future, move |task| queue.push(task))
    }

    fn run(&self, mut task: Task) {
        while let Ran::Again { task: again, .. } = task.run(&self.roster) {
            task = again;
        }
    }

    fn run_queued(&self) {
        while let Some(task) = self.queue.pop() {
            self.run(task);
        }
    }

    /// Runs `step` on another thread, which then runs whatever is queued.
    fn elsewhere(&self, step: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
        let executor = self.clone();
        thread::spawn(move || {
            step();
            executor.run_queued();
        })
    }
}

/// Bumps its memory when it is dropped.
struct Dropped(Plain);

impl Dropped {
    fn count(&self) -> u32 {
        self.0.get()
    }
}

impl Drop for Dropped {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// A task that has been polled once, and a waker for it. Its later polls call `poll`.
fn waiting<T: Send + 'static>(
    executor: &Executor,
    yields: bool,
    mut poll: impl FnMut() -> Poll<T> + Send + 'static,
) -> (Option<Task>, JoinHandle<T>, Waker) {
    let (send, receive) = std::sync::mpsc::channel();
    let mut send = Some(send);
    let (task, handle) = executor.spawn(poll_fn(move |cx| {
        let Some(send) = send.take() else { return poll() };
        send.send(cx.waker().clone()).unwrap();
        if yields {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }));
    let task =
        if let Ran::Again { task, .. } = task.run(&executor.roster) { Some(task) } else { None };
    (task, handle, receive.recv().unwrap())
}

/// Runs `there` on a new thread, and `here` on this one.
fn race(here: impl FnOnce(), there: impl FnOnce() + Send + 'static) {
    let other = thread::spawn(there);
    here();
    other.join().unwrap();
}
