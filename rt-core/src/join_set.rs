//! A set of tasks, joined in the order that they finish.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{RefUnwindSafe, UnwindSafe, resume_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem};

use rt_task::budget::{self, Wait};
use rt_task::inspect::{self, Subject};
use rt_task::spin::SpinLock;
use rt_task::{AbortHandle, Id, JoinError, JoinHandle, box_if_large, contain, wake_contained};

use crate::handle::Handle;
use crate::local_set::LocalSet;
use crate::spawn;

/// A set with more slots than this frees the vacant ones, once they are seven in eight.
const KEPT_PLACES: usize = 4096;
/// A dump is told the tasks of a set with up to this many. Listing more would hold a worker up.
const MAX_INSPECTED: usize = 1024;

/// Owns tasks, and yields their results in the order that they finish.
///
/// Dropping the set aborts its tasks; [`shutdown`](Self::shutdown) also waits for them. Results stay
/// in the set until they are joined.
pub struct JoinSet<T> {
    /// Sorted by key.
    slots: Vec<Slot<T>>,
    /// Indices into `slots`.
    vacant: Vec<usize>,
    /// How many slots have been freed. One that was made since has its index plus this as its key.
    freed: usize,
    /// The keys of finished tasks, taken from `finished` a batch at a time.
    joinable: VecDeque<usize>,
    finished: Arc<SpinLock<Finished>>,
}

struct Slot<T> {
    key: usize,
    task: Option<JoinHandle<T>>,
    /// The waker by which this slot's task reports that it has finished. It is made once, and
    /// serves every task that is put here.
    reporter: Waker,
}

#[derive(Default)]
struct Finished {
    keys: VecDeque<usize>,
    joiner: Option<Waker>,
}

struct Reporter {
    key: usize,
    finished: Arc<SpinLock<Finished>>,
}

impl Wake for Reporter {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut finished = self.finished.lock();
        finished.keys.push_back(self.key);
        let joiner = finished.joiner.take();
        drop(finished);
        joiner.into_iter().for_each(wake_contained);
    }
}

impl<T> UnwindSafe for JoinSet<T> {}
impl<T> RefUnwindSafe for JoinSet<T> {}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            slots: Vec::new(),
            vacant: Vec::new(),
            freed: 0,
            joinable: VecDeque::new(),
            finished: Arc::new(SpinLock::new(Finished::default())),
        }
    }

    /// How many tasks have not been joined, finished or not.
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// Whether every task has been joined.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn tasks(&self) -> impl Iterator<Item = &JoinHandle<T>> {
        self.slots.iter().filter_map(|slot| slot.task.as_ref())
    }

    #[inline]
    fn index_of(&self, key: usize) -> usize {
        let index = key.wrapping_sub(self.freed);
        match self.slots.get(index) {
            Some(slot) if slot.key == key => index,
            _ => self.slots.partition_point(|slot| slot.key < key),
        }
    }

    #[cold]
    fn free_vacant_places(&mut self) {
        self.freed += mem::take(&mut self.vacant).len();
        self.slots.retain(|slot| slot.task.is_some());
        self.slots.shrink_to_fit();
        self.joinable.shrink_to_fit();
        self.finished.lock().keys.shrink_to_fit();
    }
}

impl<T: 'static> JoinSet<T> {
    /// Adds a task on the current runtime.
    ///
    /// # Panics
    /// Outside a runtime.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        box_if_large!(task: F => self.insert(spawn::spawn(task)))
    }

    /// Adds a task on the given runtime.
    #[track_caller]
    pub fn spawn_on<F>(&mut self, task: F, handle: &Handle) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        box_if_large!(task: F => self.insert(handle.spawn(task)))
    }

    /// Adds a task on the current `LocalSet` or `LocalRuntime`.
    ///
    /// # Panics
    /// Outside both.
    #[track_caller]
    pub fn spawn_local<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        box_if_large!(task: F => self.insert(spawn::spawn_local(task)))
    }

    /// Adds a task on the given `LocalSet`.
    #[track_caller]
    pub fn spawn_local_on<F>(&mut self, task: F, local_set: &LocalSet) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        box_if_large!(task: F => self.insert(local_set.spawn_local(task)))
    }

    /// Adds a job on the current runtime's blocking pool.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn spawn_blocking<F>(&mut self, f: F) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.insert(spawn::spawn_blocking(f))
    }

    /// Adds a job on the given runtime's blocking pool.
    #[track_caller]
    pub fn spawn_blocking_on<F>(&mut self, f: F, handle: &Handle) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.insert(handle.spawn_blocking(f))
    }

    /// Adds a task that has been spawned already, and whose result has not been taken.
    pub fn insert(&mut self, mut task: JoinHandle<T>) -> AbortHandle {
        let index = self.vacant.pop().unwrap_or_else(|| {
            let key = self.slots.len() + self.freed;
            let reporter = Arc::new(Reporter { key, finished: Arc::clone(&self.finished) });
            self.slots.push(Slot { key, task: None, reporter: reporter.into() });
            self.slots.len() - 1
        });
        let slot = &mut self.slots[index];
        if task.poll_finished(&slot.reporter).is_ready() {
            slot.reporter.wake_by_ref();
        }
        slot.task.insert(task).abort_handle()
    }

    /// Waits for the next task to finish, or gives `None` if the set is empty. Cancel-safe.
    #[inline]
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// Like [`join_next`](Self::join_next), with the task's id. An error carries its own. Cancel-safe.
    pub async fn join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// The result of a task that has finished, if one has. It spends no budget.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        self.try_join_next_with_id().map(without_id)
    }

    /// Like [`try_join_next`](Self::try_join_next), with the task's id.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        self.take_finished(None)
    }

    /// The poll behind [`join_next`](Self::join_next). Only the last waker given is woken.
    #[inline]
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_join_next_with_id(cx).map(|next| next.map(without_id))
    }

    /// The poll behind [`join_next_with_id`](Self::join_next_with_id).
    #[inline]
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        budget::poll_op(cx, Wait::Join, |cx| match self.take_finished(Some(cx.waker())) {
            Some(result) => Poll::Ready(Some(result)),
            None => Poll::Pending,
        })
    }

    /// Joins the task that finished first. If none has, `joiner` is woken when one does.
    fn take_finished(&mut self, joiner: Option<&Waker>) -> Option<Result<(Id, T), JoinError>> {
        if self.joinable.is_empty() {
            let ids = || self.tasks().map(JoinHandle::id).collect();
            let subject = || (self.len() <= MAX_INSPECTED).then(|| Subject::Tasks(ids()));
            let mut joiner = joiner.map(|joiner| inspect::record(joiner, subject).clone());
            let mut finished = self.finished.lock();
            mem::swap(&mut finished.keys, &mut self.joinable);
            if self.joinable.is_empty() && joiner.is_some() {
                mem::swap(&mut finished.joiner, &mut joiner);
            }
        }
        let key = self.joinable.pop_front()?;
        let index = self.index_of(key);
        let mut task = self.slots[index].task.take().expect("each task is reported once");
        self.vacant.push(index);
        if self.slots.len() > KEPT_PLACES.max(8 * self.len()) {
            self.free_vacant_places();
        }
        let result = task.try_join().expect("a task's result was taken before it joined the set");
        Some(result.map(|output| (task.id(), output)))
    }

    /// Aborts every task and waits until all have ended, discarding results and panics.
    /// Cancel-safe: the tasks not yet joined stay in the set.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while let Some(result) = self.join_next().await {
            contain(|| drop(result));
        }
    }

    /// Waits for every task, and returns the outputs in the order that they finished.
    ///
    /// Not cancel-safe: dropping the future aborts the tasks and loses the outputs so far.
    ///
    /// # Panics
    /// If a task panicked or was cancelled. The rest are then aborted.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            match result {
                Ok(output) => outputs.push(output),
                Err(error) => fail(error, outputs),
            }
        }
        outputs
    }

    /// Aborts every task. They stay in the set until they are joined.
    pub fn abort_all(&mut self) {
        self.tasks().for_each(JoinHandle::abort);
    }

    /// Empties the set, leaving its tasks to run on.
    pub fn detach_all(&mut self) {
        let slots = mem::take(&mut self.slots);
        let joiner = self.finished.lock().joiner.take();
        // A task may be reporting right now, so the old record cannot serve new tasks.
        *self = Self::new();
        self.finished.lock().joiner = joiner;
        drop(slots);
    }
}

/// The outputs go first: a panic in one's destructor, during the unwind, would abort the process.
#[cold]
fn fail<T>(error: JoinError, outputs: Vec<T>) -> ! {
    outputs.into_iter().for_each(|output| contain(|| drop(output)));
    match error.try_into_panic() {
        Ok(panic) => resume_unwind(panic),
        Err(error) => panic!("{error}: use `join_next` to handle that"),
    }
}

fn without_id<T>(result: Result<(Id, T), JoinError>) -> Result<T, JoinError> {
    result.map(|(_, output)| output)
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        let joiner = self.finished.lock().joiner.take();
        contain(|| drop(joiner));
        self.tasks().for_each(JoinHandle::abort);
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

/// Spawns each future on the current runtime.
impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, futures: I) {
        for future in futures {
            self.spawn(future);
        }
    }
}

/// Spawns each future on the current runtime.
impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for JoinSet<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = F>>(futures: I) -> Self {
        let mut set = Self::new();
        set.extend(futures);
        set
    }
}
