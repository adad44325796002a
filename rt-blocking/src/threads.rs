//! The pool's threads: which exist, which sleep, and how each is told what to do.
//!
//! A thread sleeps on a condition variable and not on rt-task's `Parker`, because each wake-up
//! carries a command. One lock serves for both here, where a `Parker` would need a second beside
//! its own and its state word.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rt_task::loom::thread::{self, JoinHandle, ThreadId};
use rt_task::loom::{Condvar, Mutex};
use rt_task::{Polling, TaskInfo};

/// A closure from `Pool::start` or `Pool::start_within_cap`, such as a runtime's worker. Unlike a
/// job it has no handle, and may keep its thread for as long as the pool lasts.
pub(crate) struct Routine {
    pub(crate) work: Box<dyn FnOnce() + Send>,
    /// Whether it is from `Pool::start`, and so neither counts towards the cap nor uses a spare
    /// thread.
    pub(crate) is_exempt: bool,
}

/// What a new or sleeping thread is to do.
pub(crate) enum ThreadCommand {
    /// Run the queue's jobs, starting as a `Searcher::Notified`. It carries the value that
    /// `JobCount::progress` had when the thread was notified.
    Search(usize),
    Run(Routine),
    Exit,
}

/// Where one thread receives its next command.
///
/// Whoever takes a mailbox out of [`ThreadTable::sleepers`] must send it exactly one.
pub(crate) struct Mailbox {
    command: Mutex<Option<ThreadCommand>>,
    sent: Condvar,
    /// The job that the thread is running.
    pub(crate) job: Polling,
}

impl Mailbox {
    pub(crate) fn new() -> Self {
        Self { command: Mutex::new(None), sent: Condvar::new(), job: Polling::default() }
    }

    pub(crate) fn send(&self, command: ThreadCommand) {
        *self.command.lock() = Some(command);
        rt_task::as_wake_up(|| {
            self.sent.notify_one();
        });
    }

    /// The next command, or `None` if `timeout` passes first.
    pub(crate) fn recv(&self, timeout: Duration) -> Option<ThreadCommand> {
        let deadline = Instant::now().checked_add(timeout);
        let mut command = self.command.lock();
        self.sent.wait_until(&mut command, deadline, Option::is_some);
        command.take()
    }
}

/// Everything about the threads that changes under the pool's lock.
#[derive(Default)]
pub(crate) struct ThreadTable {
    /// Threads that will look at the queue again, those still being started included.
    pub(crate) live: usize,
    /// Those of them that have a [`Routine`].
    pub(crate) routines: usize,
    /// Those of the routines that are exempt.
    pub(crate) exempt: usize,
    /// The latest sleeper is woken first: its cache is warm, and surplus threads reach their
    /// keep-alive and exit.
    pub(crate) sleepers: Vec<Arc<Mailbox>>,
    /// A `Searcher::Notified` was taken when the cap allowed no other thread. The next thread that
    /// runs out of work takes that role over.
    pub(crate) notify_pending: bool,
    /// How many of the pool's own threads are in `join`. They do not wait for each other.
    pub(crate) joining: usize,
    /// Threads that have been spawned and have not reached the end of their loop.
    running: HashMap<ThreadId, (JoinHandle<()>, Arc<Mailbox>)>,
    /// Threads that have reached it, and that nobody has joined.
    pub(crate) exited: Vec<JoinHandle<()>>,
}

impl ThreadTable {
    pub(crate) fn register(&mut self, thread: JoinHandle<()>, mailbox: Arc<Mailbox>) {
        self.running.insert(thread.thread().id(), (thread, mailbox));
    }

    pub(crate) fn mark_exited(&mut self, id: ThreadId) {
        self.exited.extend(self.running.remove(&id).map(|(thread, _)| thread));
    }

    pub(crate) fn running(&self) -> usize {
        self.running.len()
    }

    pub(crate) fn jobs(&self) -> Vec<TaskInfo> {
        self.running.values().filter_map(|(_, mailbox)| mailbox.job.task()).collect()
    }

    pub(crate) fn runs_current_thread(&self) -> bool {
        self.running.contains_key(&thread::current().id())
    }

    /// Removes a sleeper whose keep-alive has run out. False if a command is already on its way to
    /// it.
    pub(crate) fn retire(&mut self, mailbox: &Arc<Mailbox>) -> bool {
        let Some(place) = self.sleepers.iter().position(|other| Arc::ptr_eq(other, mailbox)) else {
            return false;
        };
        self.sleepers.remove(place);
        self.live -= 1;
        true
    }
}
