//! A snapshot of what a runtime's tasks are doing.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use rt_task::budget::Wait;
use rt_task::{Id, Label, Priority, TaskInfo, clock};

use super::names::name_of;
use crate::handle::Handle;
use crate::probes::counters::millis;
use crate::scheduler::Scheduler;

/// What a runtime's tasks were doing. See [`Handle::dump`](crate::Handle::dump).
///
/// It prints as one line for each spawn site and state, and with `{:#}` as one line for each task.
/// It includes the tasks of each `LocalSet` that was last polled inside the runtime.
#[derive(Clone, Debug)]
pub struct Dump {
    pending: usize,
    tasks: Vec<TaskDump>,
}

/// One task or blocking job in a [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskDump {
    /// Its id.
    pub id: Id,
    /// Its name, if it was given one by [`TaskBuilder`](crate::TaskBuilder).
    pub name: Option<Arc<str>>,
    /// For a waiting task, its [label](crate::set_label).
    pub label: Option<&'static str>,
    /// Where it was spawned.
    pub site: &'static Location<'static>,
    /// Its priority.
    pub priority: Priority,
    /// What it was doing.
    pub state: TaskState,
    /// For a waiting task, the time since it first waited, modulo 49 days. It is to the millisecond.
    pub age: Option<Duration>,
}

/// What a task in a [`Dump`] was doing.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum TaskState {
    /// Waiting to be woken. Of several waits at once, as in `select!`, this is the last polled.
    Waiting(Wait),
    /// Inside a poll or, at shutdown, its destructor.
    Running,
    /// It is a job that the blocking pool has started.
    BlockingJob,
}

/// The tasks of a [`Dump`] that share a spawn site, a priority and a state.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SiteSummary<'a> {
    /// How many there are.
    pub count: usize,
    /// The oldest, whose `site`, `priority` and `state` are those of all.
    pub oldest: &'a TaskDump,
}

impl Handle {
    /// What each task is doing now. The runtime runs on meanwhile, and may be stuck or shut down.
    pub fn dump(&self) -> Dump {
        self.scheduler.dump()
    }
}

impl Scheduler {
    pub(crate) fn dump(&self) -> Dump {
        let describe = |TaskInfo { id, site, priority }, state, age| TaskDump {
            id,
            name: name_of(id),
            label: None,
            site,
            priority,
            state,
            age,
        };
        let sets: Vec<_> = self.outside.local_sets.lock().values().cloned().collect();
        let mut running = self.outside.in_place.lock().clone();
        running.extend(self.workers.iter().filter_map(|state| state.polling.live_task()));
        running.extend(sets.iter().filter_map(|set| set.polling.live_task()));

        let mut tasks = Vec::new();
        let rosters = self.workers.iter().map(|state| &state.roster);
        for roster in rosters.chain(sets.iter().map(|set| &set.roster)) {
            // The clock is read after the roster, so that no task is younger than it.
            let (waiting, now) = (roster.waiting(), millis(clock::exact()));
            tasks.extend(waiting.into_iter().map(|task| {
                let age = Duration::from_millis(now.wrapping_sub(task.since).into());
                let dump = describe(task.info, TaskState::Waiting(task.waits.main()), Some(age));
                TaskDump { label: task.label.map(Label::text), ..dump }
            }));
        }

        // A task that has gone from one poll to a wait or another poll meanwhile is listed once.
        let mut unlisted: HashSet<_> = running.iter().map(|task| task.id).collect();
        tasks.iter().for_each(|task| _ = unlisted.remove(&task.id));
        running.retain(|task| unlisted.remove(&task.id));
        tasks.extend(running.into_iter().map(|task| describe(task, TaskState::Running, None)));
        let local: u64 = sets.iter().map(|set| set.alive.get()).sum();
        let pending = (self.alive_tasks() + local as usize).max(tasks.len());
        let jobs = self.pool.running().into_iter();
        tasks.extend(jobs.map(|job| describe(job, TaskState::BlockingJob, None)));
        tasks.sort_unstable_by_key(|task| (Reverse(task.age), task.id));
        Dump { pending, tasks }
    }
}

impl Dump {
    /// How many tasks had not ended, whether waiting, queued or running. Blocking jobs are not tasks.
    pub fn pending(&self) -> usize {
        self.pending
    }

    /// The waiting tasks, oldest first, and then the running tasks and blocking jobs. Tasks in a run
    /// queue are counted by [`pending`](Self::pending), and not listed.
    pub fn tasks(&self) -> &[TaskDump] {
        &self.tasks
    }

    /// The age of the oldest waiting task.
    pub fn oldest_age(&self) -> Option<Duration> {
        self.tasks.first()?.age
    }

    /// The tasks grouped by spawn site, priority and state, the largest group first.
    pub fn by_site(&self) -> Vec<SiteSummary<'_>> {
        let mut groups = HashMap::new();
        for task in &self.tasks {
            let group = groups.entry((task.site, task.priority, task.state));
            group.or_insert(SiteSummary { count: 0, oldest: task }).count += 1;
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| {
            (Reverse(group.count), group.oldest.site, group.oldest.id)
        });
        groups
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} pending", self.pending, if self.pending == 1 { "task" } else { "tasks" })?;
        if f.alternate() {
            return self.tasks.iter().try_for_each(|task| write!(f, "\n  {task}"));
        }
        self.by_site()
            .iter()
            .try_for_each(|group| write!(f, "\n{:7} × {}", group.count, group.oldest))
    }
}

/// Prints `file:line state (task id "name", priority, age)`. The name is escaped to stay on its line, and
/// a priority of `Normal` is left out.
impl fmt::Display for TaskDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} {} (task {}", self.site.file(), self.site.line(), self.state, self.id)?;
        self.name.iter().try_for_each(|name| write!(f, " {name:?}"))?;
        if self.priority != Priority::Normal {
            write!(f, ", {} priority", self.priority)?;
        }
        self.age.iter().try_for_each(|age| write!(f, ", age {age:?}"))?;
        write!(f, ")")
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(wait) => write!(f, "waiting: {wait}"),
            Self::Running => write!(f, "running"),
            Self::BlockingJob => write!(f, "blocking job"),
        }
    }
}
