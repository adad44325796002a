//! The seam through which a profiler hears of each spawn, wake and poll.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use rt_task::budget::Waits;
use rt_task::{Id, Label, Ran, Task, TaskInfo};

use super::UNSTABLE;
use super::hooks::TaskHooks;

/// How a poll ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PollEnd {
    /// The task is over.
    Finished,
    /// It waits until it is [woken](Observer::woken).
    Waiting(Waits),
    /// It was woken during the poll, and is back in a queue.
    Queued,
}

impl PollEnd {
    fn of(ran: &Ran) -> Self {
        match ran {
            Ran::Finished => Self::Finished,
            Ran::Waiting(waits) => Self::Waiting(*waits),
            Ran::Again { .. } => Self::Queued,
        }
    }
}

/// Hears of a runtime's tasks while `set_observing` is on. Its methods are called on the hottest
/// paths and perhaps under the caller's locks: they must not panic, spawn, wake or block.
///
/// `worker` is the worker that the calling thread holds. Two threads can report for one worker at
/// once, after a `block_in_place`. A task can be woken, and even polled, on another thread before
/// the end of its last poll is reported. On `current_thread` the future of `block_on` appears as a
/// task that was never spawned. Tasks that shutdown drops are not reported, nor is a dump's poll of a
/// task that goes on waiting.
///
/// The tasks of a `LocalSet` have no worker. They are reported from when the set is first polled
/// inside the runtime, and their polls lie within those of whatever polls the set.
pub trait Observer: Any + Send + Sync {
    /// A new task is about to be queued.
    fn spawned(&self, worker: Option<usize>, task: TaskInfo);
    /// A waiting task is about to be queued. [`Task::waited_for`] says why.
    fn woken(&self, worker: Option<usize>, task: &Task);
    /// A task is about to be polled, or dropped because it was aborted.
    fn poll_started(&self, worker: Option<usize>, task: TaskInfo, label: Option<Label>);
    /// That poll is over.
    fn poll_ended(&self, worker: Option<usize>, task: TaskInfo, end: PollEnd);
    /// A task has a name. This comes during its first poll.
    fn named(&self, worker: Option<usize>, task: Id, name: &str);
    /// The task that is being polled has set or cleared its label. `worker` is not that of the poll in a
    /// `LocalSet`, or after a `block_in_place`.
    fn labelled(&self, _worker: Option<usize>, _task: Id, _label: Option<Label>) {}
    /// The runtime has ended. This comes whether or not observing is on.
    fn close(&self);
}

const OBSERVED: u8 = 1;
/// Something that is fixed when the runtime is built wants to hear of polls.
const MONITORED: u8 = 2;
const HOOKED: u8 = if UNSTABLE { 4 } else { 0 };

/// Who wants to hear of polls: the observer, the task hooks, the stall monitor, and a runtime that a
/// task's panic shuts down. It is one byte, so that a poll that nobody watches costs one load.
pub(crate) struct Observers {
    present: AtomicU8,
    observer: OnceLock<Box<dyn Observer>>,
    hooks: Option<Box<TaskHooks>>,
}

impl Observers {
    pub(crate) fn new(monitored: bool, hooks: Option<Box<TaskHooks>>) -> Self {
        let present = (u8::from(monitored) * MONITORED) | (u8::from(hooks.is_some()) * HOOKED);
        Self { present: AtomicU8::new(present), observer: OnceLock::new(), hooks }
    }

    #[inline]
    pub(crate) fn hooks(&self) -> Option<&TaskHooks> {
        self.hooks.as_deref().filter(|_| UNSTABLE)
    }

    /// One of the runtime's own tasks is new, and about to be queued. This can run the user's hook.
    #[inline]
    pub(crate) fn spawned(&self, worker: Option<usize>, task: &Task) {
        if self.present.load(Relaxed) & (OBSERVED | HOOKED) != 0 {
            self.tell_of_spawn(worker, task);
        }
    }

    #[cold]
    #[inline(never)]
    fn tell_of_spawn(&self, worker: Option<usize>, task: &Task) {
        self.tell(|observer| observer.spawned(worker, task.info()));
        self.hooks().inspect(|hooks| hooks.spawned(task));
    }

    /// One of the runtime's own tasks was waiting, and is about to be queued.
    #[inline]
    pub(crate) fn woken(&self, worker: Option<usize>, task: &Task) {
        if self.present.load(Relaxed) & (OBSERVED | HOOKED) != 0 {
            self.tell_of_wake(worker, task);
        }
    }

    #[cold]
    #[inline(never)]
    fn tell_of_wake(&self, worker: Option<usize>, task: &Task) {
        self.local_woken(worker, task);
        self.hooks().inspect(|hooks| hooks.queued(task));
    }

    /// Like [`woken`](Self::woken), for a `LocalSet`'s task, which hooks do not hear of.
    #[inline]
    pub(crate) fn local_woken(&self, worker: Option<usize>, task: &Task) {
        self.tell(|observer| {
            if !task.is_only_inspected() {
                observer.woken(worker, task);
            }
        });
    }

    /// Has `run` poll `task`, or drop it because it was aborted.
    #[inline]
    pub(crate) fn around_poll(
        &self,
        worker: Option<usize>,
        task: Task,
        run: impl FnOnce(Task) -> Ran,
    ) -> Ran {
        let (info, label, is_inspection) = (task.info(), task.label(), task.is_only_inspected());
        let tell_of_start = || self.tell(|observer| observer.poll_started(worker, info, label));
        if !is_inspection {
            tell_of_start();
        }
        let ran = run(task);
        if is_inspection {
            if matches!(ran, Ran::Waiting(_)) {
                return ran;
            }
            tell_of_start();
        }
        let end = PollEnd::of(&ran);
        self.tell(|observer| observer.poll_ended(worker, info, end));
        ran
    }

    pub(crate) fn open(&self, open: impl FnOnce() -> Box<dyn Observer>) -> &dyn Observer {
        &**self.observer.get_or_init(open)
    }

    pub(crate) fn set_observing(&self, observing: bool) {
        let bit = if observing { OBSERVED } else { 0 };
        let change = |present| Some(present & !OBSERVED | bit);
        let (Ok(before) | Err(before)) = self.present.fetch_update(Relaxed, Relaxed, change);
        if before & OBSERVED != bit {
            rt_task::budget::count_observer(observing);
        }
    }

    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.present.load(Relaxed) != 0
    }

    #[inline]
    pub(crate) fn tell(&self, tell: impl Fn(&dyn Observer)) {
        if self.present.load(Relaxed) & OBSERVED != 0 {
            self.call(&tell);
        }
    }

    pub(crate) fn close(&self) {
        self.call(&|observer| observer.close());
    }

    #[cold]
    #[inline(never)]
    fn call(&self, tell: &dyn Fn(&dyn Observer)) {
        if let Some(observer) = self.observer.get() {
            rt_task::contain(|| tell(&**observer));
        }
    }
}
