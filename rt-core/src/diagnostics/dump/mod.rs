//! A snapshot of what a runtime's tasks are doing.
//!
//! | step | file |
//! | --- | --- |
//! | list the tasks, and take the stacks of threads that are stuck in a poll | `listing.rs` |
//! | poll each waiting task once more, to learn where it waits and for what | `inspection.rs` |
//! | read who holds what, before and after that, and look for deadlocks and futurelocks | `findings.rs` |
//! | print | `text.rs` |

mod findings;
mod inspection;
mod listing;
mod text;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use rt_task::budget::Wait;
use rt_task::inspect::Subject;
use rt_task::{Id, Label, Priority, SpawnSite, ledger};

pub use self::findings::{Finding, FindingKind};
use self::listing::Listed;
use crate::handle::Handle;
use crate::scheduler::Scheduler;
use crate::stack::Stack;

/// What a runtime's tasks were doing. See [`Handle::dump`](crate::Handle::dump).
///
/// It prints its [findings](Self::findings), and then each [group of tasks](Self::by_stack) with its
/// stacks. With `{:#}` it prints each task, and folds no frames. It includes the tasks of each
/// `LocalSet` that was last polled inside the runtime.
#[derive(Clone, Debug)]
pub struct Dump {
    pending: usize,
    tasks: Vec<TaskDump>,
    block_ons: Vec<TaskDump>,
    findings: Vec<Finding>,
    block_on_is_stuck: bool,
}

/// One task, blocking job or `block_on` in a [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskDump {
    /// Its id. A `block_on` is given one that is no task's.
    pub id: Id,
    /// Its name, if it was given one by [`TaskBuilder`](crate::TaskBuilder).
    pub name: Option<Arc<str>>,
    /// What it last gave to [`set_label`](crate::set_label).
    pub label: Option<Label>,
    /// Where it was spawned, or `block_on` was called.
    pub site: &'static Location<'static>,
    /// Its priority.
    pub priority: Priority,
    /// What it was doing.
    pub state: TaskState,
    /// For a waiting task, the time since it first waited, modulo 49 days. It is to the millisecond.
    pub age: Option<Duration>,
    /// Likewise, the time since its last poll began.
    pub waited: Option<Duration>,
    /// All that a waiting task waits for.
    pub waits: Vec<WaitDump>,
    /// The stack of its thread, if that is stuck in the task's poll.
    pub stack: Option<Stack>,
    #[doc(hidden)]
    pub spawn_site: SpawnSite,
    is_block_on: bool,
}

/// One thing that a task in a [`Dump`] waits for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WaitDump {
    /// Its kind.
    pub kind: Wait,
    /// Where the task waits for it. There is none if only one thread may poll the task, and that
    /// thread was stuck, or if the runtime is shutting down.
    pub stack: Option<Stack>,
    /// For a lock or a permit, who holds it.
    pub holders: Arc<[Holder]>,
    subject: Option<Subject>,
}

/// Somebody who holds what a task in a [`Dump`] waits for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Holder {
    /// The task, job or `block_on` that took it, or `None` for some other thread. It may have handed its
    /// guard on.
    pub id: Option<Id>,
    /// Where it asked for it.
    pub site: Option<&'static Location<'static>>,
}

/// What a task in a [`Dump`] was doing.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum TaskState {
    /// Waiting to be woken. Of several [waits](TaskDump::waits) at once, this is the first in the order
    /// lock, blocking, join, io, channel, timer. A timeout or a cancellation token comes after those.
    Waiting(Wait),
    /// Inside a poll or, at shutdown, its destructor.
    Running,
    /// It is a job that the blocking pool has started.
    BlockingJob,
}

/// Tasks of a [`Dump`] that are alike.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SiteSummary<'a> {
    /// How many there are.
    pub count: usize,
    /// The oldest, whose `site`, `priority` and `state` are those of all.
    pub oldest: &'a TaskDump,
}

impl Handle {
    /// What each task is doing now: where it waits, for what, and for whom. The runtime runs on
    /// meanwhile, and may be stuck or shut down.
    ///
    /// To learn where a task waits, the dump polls it once more, as any future must allow. So do not
    /// hold a `std` lock or a `RefCell` over this call that some task takes whenever it is polled. A
    /// thread that is stuck in a poll is sent a signal for its stack, which ends a `poll(2)` or a
    /// `nanosleep(2)` with `EINTR`; the sleeps and locks of `std` carry on.
    ///
    /// It blocks the caller, for some microseconds a task. To count tasks, use [`metrics`](Self::metrics).
    pub fn dump(&self) -> Dump {
        self.scheduler.dump()
    }
}

impl Scheduler {
    pub(crate) fn dump(&self) -> Dump {
        let holds = ledger::read();
        let (pending, mut listed) = listing::list(self);
        listing::add_thread_stacks(self, &mut listed);
        inspection::inspect(self, &mut listed);
        let (findings, block_on_is_stuck) = findings::find(&mut listed, holds);
        Dump { findings, block_on_is_stuck, ..Dump::of(pending, listed) }
    }

    /// A dump that touches no task, and so has no stacks, holders or findings.
    pub(crate) fn list_tasks(&self) -> Dump {
        let (pending, listed) = listing::list(self);
        Dump::of(pending, listed)
    }
}

impl Dump {
    fn of(pending: usize, listed: Vec<Listed>) -> Self {
        let mut tasks = Vec::from_iter(listed.into_iter().map(|listed| listed.task));
        tasks.sort_unstable_by_key(|task| (Reverse(task.age), task.id));
        let block_ons = tasks.extract_if(.., |task| task.is_block_on).collect();
        Self { pending, tasks, block_ons, findings: Vec::new(), block_on_is_stuck: false }
    }

    /// How many tasks had not ended, whether waiting, queued or running. Blocking jobs are not tasks.
    pub fn pending(&self) -> usize {
        self.pending
    }

    /// The waiting tasks, oldest first, and then the running tasks and blocking jobs. Tasks in a run
    /// queue are counted by [`pending`](Self::pending), and not listed.
    pub fn tasks(&self) -> &[TaskDump] {
        &self.tasks
    }

    /// The futures of the calls of `block_on` in progress. On `multi_thread`, one is listed from its
    /// first wait.
    pub fn block_ons(&self) -> &[TaskDump] {
        &self.block_ons
    }

    pub(crate) fn everything(&self) -> impl Iterator<Item = &TaskDump> {
        self.tasks.iter().chain(&self.block_ons)
    }

    /// The deadlocks and futurelocks.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Whether some `block_on` waits for nothing but what a deadlock or a futurelock keeps from it.
    pub(crate) fn block_on_is_stuck(&self) -> bool {
        self.block_on_is_stuck
    }

    /// The age of the oldest waiting task.
    pub fn oldest_age(&self) -> Option<Duration> {
        self.tasks.first()?.age
    }

    /// The tasks grouped by spawn site, priority and state, the largest group first.
    pub fn by_site(&self) -> Vec<SiteSummary<'_>> {
        self.group_by(|_| ())
    }

    /// Like [`by_site`](Self::by_site), but a group's tasks also have one label, and equal stacks.
    pub fn by_stack(&self) -> Vec<SiteSummary<'_>> {
        let hasher = std::hash::RandomState::new();
        // A `select!` polls its branches in any order, so the waits are added up.
        let add =
            |sum: u64, wait: &WaitDump| sum.wrapping_add(hasher.hash_one((wait.kind, &wait.stack)));
        self.group_by(|task| {
            (task.label, task.waits.iter().fold(hasher.hash_one(&task.stack), add))
        })
    }

    fn group_by<K: Eq + Hash>(&self, key: impl Fn(&TaskDump) -> K) -> Vec<SiteSummary<'_>> {
        let mut groups = HashMap::new();
        for task in &self.tasks {
            // One function of C may serve many purposes, which its tasks' names tell apart.
            let function = task.spawn_site.function().map(|function| (function, &task.name));
            let group = groups.entry((task.site, function, task.priority, task.state, key(task)));
            group.or_insert(SiteSummary { count: 0, oldest: task }).count += 1;
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| {
            (Reverse(group.count), group.oldest.site, group.oldest.id)
        });
        groups
    }
}

impl TaskDump {
    pub(crate) fn has_wait(&self, kind: Wait) -> bool {
        self.waits.iter().any(|wait| wait.kind == kind)
    }
}

impl WaitDump {
    fn new(kind: Wait) -> Self {
        Self { kind, stack: None, holders: Arc::default(), subject: None }
    }

    /// For a join, the tasks of which any one ends the wait. It is empty for a `TaskTracker`, and for a
    /// `JoinSet` of over 1,024.
    pub fn joins(&self) -> &[Id] {
        match &self.subject {
            Some(Subject::Tasks(ids)) => ids,
            _ => &[],
        }
    }
}
