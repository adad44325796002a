//! The pool's threads: which exist, which sleep, and how each is told what to do.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rt_task::loom::thread::{self, JoinHandle, ThreadId};
use rt_task::loom::{Condvar, Mutex};
use rt_task::{Polling, TaskInfo};

/// What `Pool::start` is given. It has no handle, and may keep its thread for the life of the pool.
pub(crate) struct Routine {
    pub(crate) work: Box<dyn FnOnce() + Send>,
    /// Whether it is outside the cap, without being one of the spare ones.
    pub(crate) is_exempt: bool,
}

/// What a new or sleeping thread is to do.
pub(crate) enum Order {
    /// Look at the queue, as a holder of `Role::Called`. It carries `Jobs::progress` at the call.
    Search(usize),
    Run(Routine),
    Leave,
}

/// Where one thread waits for its next order.
///
/// Whoever takes a bunk out of [`Roster::sleepers`] owes it exactly one order.
pub(crate) struct Bunk {
    order: Mutex<Option<Order>>,
    given: Condvar,
    /// The job that the thread is running.
    pub(crate) job: Polling,
}

impl Bunk {
    pub(crate) fn new() -> Self {
        Self { order: Mutex::new(None), given: Condvar::new(), job: Polling::default() }
    }

    pub(crate) fn give(&self, order: Order) {
        *self.order.lock() = Some(order);
        rt_task::as_wake_up(|| {
            self.given.notify_one();
        });
    }

    /// The next order, or `None` if `patience` runs out first.
    pub(crate) fn wait(&self, patience: Duration) -> Option<Order> {
        let deadline = Instant::now().checked_add(patience);
        let mut order = self.order.lock();
        while order.is_none() && wait_until(&self.given, &mut order, deadline) {}
        order.take()
    }
}

/// Waits for a signal, unless `deadline` has passed, which gives false.
pub(crate) fn wait_until<T>(
    signal: &Condvar,
    guard: &mut rt_task::loom::MutexGuard<'_, T>,
    deadline: Option<Instant>,
) -> bool {
    match deadline {
        Some(deadline) if deadline <= Instant::now() => return false,
        Some(deadline) => _ = signal.wait_until(guard, deadline),
        None => signal.wait(guard),
    }
    true
}

/// Everything about the threads that changes under the pool's lock.
#[derive(Default)]
pub(crate) struct Roster {
    /// Threads that will look at the queue again, those still being started included.
    pub(crate) serving: usize,
    /// Those of them that have a [`Routine`].
    pub(crate) routines: usize,
    /// Those of the routines that are exempt.
    pub(crate) exempt: usize,
    /// The latest sleeper is woken first: its cache is warm, and a surplus gets to retire.
    pub(crate) sleepers: Vec<Arc<Bunk>>,
    /// One `Role::Called` waits here, at the cap, for the next thread that runs out of work.
    pub(crate) call_waiting: bool,
    /// How many of the pool's own threads are in `join`. They do not wait for each other.
    pub(crate) joining: usize,
    /// Threads that have started and not yet signed off.
    running: HashMap<ThreadId, (JoinHandle<()>, Arc<Bunk>)>,
    /// Threads that have signed off, and that nobody has joined.
    pub(crate) signed_off: Vec<JoinHandle<()>>,
}

impl Roster {
    pub(crate) fn sign_on(&mut self, thread: JoinHandle<()>, bunk: Arc<Bunk>) {
        self.running.insert(thread.thread().id(), (thread, bunk));
    }

    pub(crate) fn sign_off(&mut self, id: ThreadId) {
        self.signed_off.extend(self.running.remove(&id).map(|(thread, _)| thread));
    }

    pub(crate) fn running(&self) -> usize {
        self.running.len()
    }

    pub(crate) fn jobs(&self) -> Vec<TaskInfo> {
        self.running.values().filter_map(|(_, bunk)| bunk.job.task()).collect()
    }

    pub(crate) fn runs_current_thread(&self) -> bool {
        self.running.contains_key(&thread::current().id())
    }

    /// Takes a sleeper off duty, unless an order is already on its way to it.
    pub(crate) fn retire(&mut self, bunk: &Arc<Bunk>) -> bool {
        let Some(place) = self.sleepers.iter().position(|other| Arc::ptr_eq(other, bunk)) else {
            return false;
        };
        self.sleepers.remove(place);
        self.serving -= 1;
        true
    }
}
