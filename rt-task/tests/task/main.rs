//! The task alone, under an executor that each test steps by hand.
#![cfg(not(rt_loom))]

mod bounds;
mod budget;
mod faults;
mod life;
mod list;
mod memory;
mod park;
mod roster;
mod task_local;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};

use rt_task::{JoinHandle, Ran, Roster, Task};

#[derive(Default)]
struct Executor {
    queue: Arc<Mutex<VecDeque<Task>>>,
    roster: Roster,
}

impl Executor {
    #[track_caller]
    fn spawn<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        let queue = self.queue.clone();
        let (task, handle) =
            rt_task::spawn(future, move |task| queue.lock().unwrap().push_back(task));
        self.queue.lock().unwrap().push_back(task);
        handle
    }

    fn pop(&self) -> Option<Task> {
        self.queue.lock().unwrap().pop_front()
    }

    /// Runs tasks until none is queued, and counts the runs.
    fn run(&self) -> usize {
        let mut runs = 0;
        while let Some(task) = self.pop() {
            if let Ran::Again { task, .. } = task.run(&self.roster) {
                self.queue.lock().unwrap().push_back(task);
            }
            runs += 1;
        }
        runs
    }
}

/// A clone of the running task's waker.
async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// Waits for one wake, which it does nothing to arrange.
async fn any_wake() {
    let mut polled = false;
    poll_fn(|_| if std::mem::replace(&mut polled, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

/// Counts wakes, and shows by its `Arc` how many wakers or other clones are alive.
#[derive(Debug, Default)]
struct Tally(AtomicUsize);

impl Tally {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }

    fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }

    fn clones(self: &Arc<Self>) -> usize {
        Arc::strong_count(self) - 1
    }
}

impl Wake for Tally {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}
