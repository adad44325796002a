//! A set of tasks that stay on one thread, run by a future.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem::{self, ManuallyDrop};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, thread};

use rt_task::latch::SpinLatch;
use rt_task::{JoinHandle, Ran, Roster, Schedule, Task, box_if_large};

use crate::scheduler::next_id;
use crate::{Runtime, RuntimeId};

/// Tasks polled before the set yields to whatever runs it.
const BATCH: usize = 64;

thread_local! {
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

/// The part of a set that only its own thread touches.
pub(crate) struct Tasks {
    queue: RefCell<VecDeque<Task>>,
    roster: Roster,
    inbox: Arc<Inbox>,
    /// The set is being polled, and will look at `queue` before it waits.
    running: Cell<bool>,
    in_task: Cell<bool>,
    closed: Cell<bool>,
}

/// Where tasks go when they are woken while the set is not being polled.
struct Inbox(SpinLatch<Mail>);

#[derive(Default)]
struct Mail {
    tasks: Vec<Task>,
    /// The futures that wait to run the set, each under a key of its own.
    runners: Vec<(u64, Waker)>,
}

impl Inbox {
    fn deliver(&self, task: Option<Task>) {
        let mut mail = self.0.lock();
        mail.tasks.extend(task);
        let runners = mem::take(&mut mail.runners);
        drop(mail);
        runners.into_iter().for_each(|(_, waker)| waker.wake());
    }

    fn forget_runner(&self, key: u64) {
        let mut mail = self.0.lock();
        let place = mail.runners.iter().position(|(known, _)| *known == key);
        let waker = place.map(|place| mail.runners.swap_remove(place));
        drop(mail);
        drop(waker);
    }
}

#[derive(Clone)]
struct Home(Arc<Inbox>);

impl Schedule for Home {
    fn schedule(self, task: Task) {
        match current() {
            Some(set) if Arc::ptr_eq(&set.inbox, &self.0) => set.push(task),
            _ => self.0.deliver(Some(task)),
        }
    }
}

impl Tasks {
    #[inline]
    #[track_caller]
    pub(crate) fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        // SAFETY: tasks leave the queue and the inbox only through `Tasks`, which is not `Send`.
        // The inbox is never dropped with a task in it, since each task keeps it alive.
        let (task, handle) = unsafe { rt_task::spawn_local(future, Home(Arc::clone(&self.inbox))) };
        if !self.closed.get() {
            self.push(task);
        }
        handle
    }

    fn push(&self, task: Task) {
        if self.running.get() {
            self.queue.borrow_mut().push_back(task);
        } else {
            self.inbox.deliver(Some(task));
        }
    }

    fn collect_mail(&self) {
        let mut mail = self.inbox.0.lock();
        self.queue.borrow_mut().extend(mem::take(&mut mail.tasks));
    }

    fn pop(&self) -> Option<Task> {
        let mut queue = self.queue.borrow_mut();
        if rt_task::is_seeded() {
            let pick = rt_task::random_below(queue.len() as u32);
            return queue.swap_remove_front(pick as usize);
        }
        queue.pop_front()
    }

    /// Polls `main`, and if that is pending a batch of tasks, and arranges the next poll.
    fn poll<T>(
        self: &Rc<Self>,
        key: u64,
        cx: &mut Context<'_>,
        main: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let _running = Running::new(self);
        self.collect_mail();
        if let output @ Poll::Ready(_) = main(cx) {
            return output;
        }
        let was_in_task = self.in_task.replace(true);
        for task in std::iter::from_fn(|| self.pop()).take(BATCH) {
            if let Ran::Again { task, .. } = task.run(&self.roster) {
                self.queue.borrow_mut().push_back(task);
            }
        }
        self.in_task.set(was_in_task);
        if !self.queue.borrow().is_empty() || !self.wait_for_mail(key, cx.waker()) {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Returns false if there is some already.
    fn wait_for_mail(&self, key: u64, waker: &Waker) -> bool {
        let mut waker = waker.clone();
        let mut mail = self.inbox.0.lock();
        match mail.runners.iter_mut().find(|(known, _)| *known == key) {
            Some((_, stored)) => mem::swap(stored, &mut waker),
            None => mail.runners.push((key, waker)),
        }
        mail.tasks.is_empty()
    }

    fn is_empty(&self) -> bool {
        self.queue.borrow().is_empty()
            && self.roster.is_empty()
            && self.inbox.0.lock().tasks.is_empty()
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

/// One `run_until`. When it ends, the others are told of any tasks that it leaves.
struct Runner<'a> {
    tasks: &'a Tasks,
    key: u64,
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.tasks.inbox.forget_runner(self.key);
        if !self.tasks.queue.borrow().is_empty() {
            self.tasks.inbox.deliver(None);
        }
    }
}

/// Runs futures that are not `Send`, all on one thread.
///
/// Its tasks run only while the set is polled: inside [`run_until`](Self::run_until), or by awaiting
/// the set itself, which ends once all of them have. Dropping it drops those that are unfinished.
///
/// ```
/// use std::rc::Rc;
///
/// let runtime = rt_core::Runtime::new()?;
/// let length = rt_core::LocalSet::new().block_on(&runtime, async {
///     let text = Rc::new("stays here");
///     rt_core::spawn_local(async move { text.len() }).await
/// })?;
/// assert_eq!(length, 10);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct LocalSet {
    tasks: Rc<Tasks>,
    id: u64,
    /// The key of the last `run_until`. The set's own future has key 0.
    last_key: Cell<u64>,
}

impl LocalSet {
    /// An empty set.
    pub fn new() -> Self {
        let tasks = Tasks {
            queue: RefCell::default(),
            roster: Roster::new(),
            inbox: Arc::new(Inbox(SpinLatch::new(Mail::default()))),
            running: Cell::new(false),
            in_task: Cell::new(false),
            closed: Cell::new(false),
        };
        Self { tasks: Rc::new(tasks), id: next_id(), last_key: Cell::new(0) }
    }

    /// Sends [`spawn_local`](crate::spawn_local) to this set until the guard drops. It runs no tasks.
    pub fn enter(&self) -> LocalEnterGuard {
        LocalEnterGuard::new(&self.tasks)
    }

    /// Adds a task, which starts once the set is polled.
    #[inline]
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        box_if_large!(future: F => self.tasks.spawn(future))
    }

    /// Blocks on [`run_until`](Self::run_until) in `rt`.
    ///
    /// # Panics
    /// As [`Runtime::block_on`] does.
    #[track_caller]
    pub fn block_on<F: Future>(&self, rt: &Runtime, future: F) -> F::Output {
        box_if_large!(future: F => rt.block_on(self.run_until(future)))
    }

    /// Runs the set's tasks until `future` completes. Unfinished ones stay for the next run.
    ///
    /// It is as cancel-safe as `future`.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        self.last_key.update(|key| key + 1);
        let runner = Runner { tasks: &self.tasks, key: self.last_key.get() };
        let mut future = pin!(future);
        poll_fn(|cx| self.tasks.poll(runner.key, cx, |cx| future.as_mut().poll(cx))).await
    }

    /// An id that no other set or runtime in the process has.
    pub fn id(&self) -> RuntimeId {
        RuntimeId(self.id)
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let _ = self.tasks.poll(0, cx, |_| Poll::<()>::Pending);
        if self.tasks.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        let tasks = &self.tasks;
        tasks.closed.set(true);
        tasks.inbox.forget_runner(0);
        let _running = Running::new(tasks);
        tasks.roster.abort_all();
        loop {
            tasks.collect_mail();
            while let Some(task) = tasks.pop() {
                drop(task);
            }
            if tasks.is_empty() {
                break;
            }
            // Another thread has just woken a task, and is about to deliver it.
            thread::yield_now();
        }
    }
}

impl Default for LocalSet {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSet").field("id", &self.id).finish_non_exhaustive()
    }
}

/// Keeps a [`LocalSet`] current on this thread. See [`LocalSet::enter`].
#[must_use = "the set is current only while the guard lives"]
pub struct LocalEnterGuard {
    outer: Option<Rc<Tasks>>,
}

impl LocalEnterGuard {
    fn new(tasks: &Rc<Tasks>) -> Self {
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
