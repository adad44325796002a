//! The part of a set that only its own thread touches, and which set is current there.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use rt_task::loom::thread;
use rt_task::{JoinHandle, Ran, Schedule, Task};

use super::inbox::Inbox;
use crate::context;
use crate::diagnostics::census::{Census, Listing};
use crate::diagnostics::observer::{Observer, PollEnd};
use crate::reactor::rough_millis;

/// Tasks polled before the set yields to whatever runs it.
const BATCH: usize = 64;
/// A larger queue is given back once the burst that needed it is over.
const KEPT_ROOM: usize = 16 * 1024;

rt_task::loom::thread_local! {
    /// It has no destructor, so that a set can be dropped as its thread exits.
    static CURRENT: ManuallyDrop<RefCell<Option<Rc<Tasks>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

pub(crate) fn current() -> Option<Rc<Tasks>> {
    CURRENT.with(|current| current.borrow().clone())
}

pub(crate) fn is_in_task() -> bool {
    current().is_some_and(|set| set.in_task.get())
}

pub(crate) struct Tasks {
    queue: RefCell<VecDeque<Task>>,
    inbox: Arc<Inbox>,
    census: Arc<Census>,
    /// With the runtime in which the set was last polled.
    listing: RefCell<Option<Listing>>,
    /// The set is being polled, and will look at `queue` before it waits.
    running: Cell<bool>,
    in_task: Cell<bool>,
    closed: Cell<bool>,
}

#[derive(Clone)]
struct Home(Arc<Inbox>);

impl Schedule for Home {
    fn schedule(self, task: Task) {
        match current() {
            Some(set) if Arc::ptr_eq(&set.inbox, &self.0) => {
                set.observe(|observer| observer.woken(None, task.label()));
                set.push(task);
            }
            _ => self.0.deliver(task),
        }
    }
}

impl Tasks {
    pub(super) fn new() -> Rc<Self> {
        Rc::new(Self {
            queue: RefCell::default(),
            inbox: Arc::new(Inbox::new()),
            census: Arc::new(Census::new()),
            listing: RefCell::new(None),
            running: Cell::new(false),
            in_task: Cell::new(false),
            closed: Cell::new(false),
        })
    }

    pub(super) fn id(&self) -> u64 {
        self.census.id
    }

    /// Whether every task has ended.
    pub(super) fn is_empty(&self) -> bool {
        self.census.alive.get() == 0
    }

    #[inline]
    #[track_caller]
    pub(crate) fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        // SAFETY: tasks leave the queue and the inbox only through `Tasks`, which is not `Send`.
        // The inbox is never dropped with a task in it, since each task keeps it alive.
        let (task, handle) = unsafe { rt_task::spawn_local(future, Home(Arc::clone(&self.inbox))) };
        self.admit(task);
        handle
    }

    fn admit(&self, task: Task) {
        if !self.closed.get() {
            self.census.alive.add(1);
            self.observe(|observer| observer.spawned(None, task.label()));
            self.push(task);
        }
    }

    #[inline]
    fn push(&self, task: Task) {
        if self.running.get() {
            self.queue.borrow_mut().push_back(task);
        } else {
            self.inbox.call_runners(Some(task));
        }
    }

    #[inline]
    fn accept(&self, mail: Vec<Task>) {
        if !mail.is_empty() {
            self.queue.borrow_mut().extend(mail);
        }
    }

    #[inline]
    fn pop(&self) -> Option<Task> {
        let mut queue = self.queue.borrow_mut();
        if rt_task::is_seeded() {
            let pick = rt_task::random_below(queue.len() as u32);
            return queue.swap_remove_front(pick as usize);
        }
        queue.pop_front()
    }

    /// Polls `main`, and if that is pending a batch of tasks, and arranges the next poll.
    pub(super) fn poll<T>(
        self: &Rc<Self>,
        key: u64,
        cx: &mut Context<'_>,
        main: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let _running = Running::new(self);
        self.follow_runtime();
        self.accept(self.inbox.collect());
        let output = main(cx);
        if output.is_pending() && self.run_batch(key, cx.waker()) {
            cx.waker().wake_by_ref();
        }
        output
    }

    /// Returns true if there may be more to run. Otherwise `waker` is woken by the next task.
    fn run_batch(&self, key: u64, waker: &Waker) -> bool {
        self.census.roster.set_clock(rough_millis());
        for _ in 0..BATCH {
            let Some(task) = self.pop().or_else(|| {
                self.accept(self.inbox.collect_and_wait(key, waker));
                self.pop()
            }) else {
                self.trim();
                return false;
            };
            let was_in_task = self.in_task.replace(true);
            self.run(task, |task| task.run(&self.census.roster));
            self.in_task.set(was_in_task);
        }
        self.trim();
        true
    }

    fn trim(&self) {
        let mut queue = self.queue.borrow_mut();
        let room = KEPT_ROOM.max(2 * queue.len());
        if queue.capacity() > 2 * room {
            queue.shrink_to(room);
        }
    }

    /// Has `step` poll or drop `task`, and keeps the record.
    #[inline(always)]
    fn run(&self, task: Task, step: impl FnOnce(Task) -> Ran) {
        let label = task.label();
        self.census.polling.begin(label);
        self.observe(|observer| observer.poll_started(None, label));
        let ran = step(task);
        self.observe(|observer| observer.poll_ended(None, label, PollEnd::of(&ran)));
        self.census.polling.end();
        match ran {
            Ran::Waiting(_) => {}
            Ran::Finished => self.census.alive.add(1_u64.wrapping_neg()),
            Ran::Again { task, .. } => self.queue.borrow_mut().push_back(task),
        }
    }

    /// Shows the tasks in the dumps and profiles of the current runtime, if there is one.
    fn follow_runtime(&self) {
        let listed = self.listing.borrow().as_ref().map(|listing| listing.runtime.id());
        let moved = context::with_handle(|at| (listed != Some(at.id())).then(|| at.clone()));
        if let Some(runtime) = moved.flatten() {
            self.inbox.report_to(&runtime);
            self.listing.replace(Some(Listing::new(runtime, &self.census)));
        }
    }

    #[inline]
    fn observe(&self, tell: impl Fn(&dyn Observer)) {
        if let Some(listing) = &*self.listing.borrow() {
            listing.runtime.scheduler.observe(tell);
        }
    }

    /// One runner has ended. The others are told of any tasks that it leaves.
    pub(super) fn retire_runner(&self, key: u64) {
        self.inbox.forget_runner(key);
        if !self.queue.borrow().is_empty() {
            self.inbox.call_runners(None);
        }
    }

    /// Drops every task, and refuses new ones.
    pub(super) fn close(self: &Rc<Self>) {
        self.closed.set(true);
        let _running = Running::new(self);
        self.census.roster.abort_all();
        loop {
            self.accept(self.inbox.collect());
            while let Some(task) = self.pop() {
                self.run(task, |task| (drop(task), Ran::Finished).1);
            }
            if self.is_empty() {
                break;
            }
            // Another thread has just woken a task, and is about to deliver it.
            thread::yield_now();
        }
    }
}

/// Makes a set current and running for the length of a poll.
struct Running<'a> {
    tasks: &'a Tasks,
    was_running: bool,
    _current: LocalEnterGuard,
}

impl<'a> Running<'a> {
    fn new(tasks: &'a Rc<Tasks>) -> Self {
        let was_running = tasks.running.replace(true);
        Self { tasks, was_running, _current: LocalEnterGuard::new(tasks) }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.tasks.running.set(self.was_running);
    }
}

/// Keeps a [`LocalSet`](super::LocalSet) current on this thread. See
/// [`LocalSet::enter`](super::LocalSet::enter).
#[must_use = "the set is current only while the guard lives"]
pub struct LocalEnterGuard {
    outer: Option<Rc<Tasks>>,
}

impl LocalEnterGuard {
    pub(super) fn new(tasks: &Rc<Tasks>) -> Self {
        Self { outer: CURRENT.with(|current| current.replace(Some(Rc::clone(tasks)))) }
    }
}

impl Drop for LocalEnterGuard {
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.outer.take()));
    }
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEnterGuard").finish_non_exhaustive()
    }
}
