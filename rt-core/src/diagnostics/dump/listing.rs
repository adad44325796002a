//! Which tasks there are, from what workers and their lists of owned tasks show to any thread.

#![forbid(unsafe_code)]

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rt_task::budget::Wait;
use rt_task::ledger::Party;
use rt_task::{Id, Member, Polling, Priority, SpawnSite, TaskInfo, Waiting, clock};

use super::{TaskDump, TaskState, WaitDump};
use crate::diagnostics::names::name_of;
use crate::probes::block_on::BlockOn;
use crate::probes::counters::{LocalTasks, millis};
use crate::scheduler::Scheduler;
use crate::stack::Stack;
use crate::stack::sys::OsThread;

/// A poll that lasts this long is stuck. A shorter one is not interrupted for its stack.
const STUCK: Duration = Duration::from_millis(10);
/// How long a dump waits for all of the stuck threads to give their stacks.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Listed {
    pub(super) task: TaskDump,
    pub(super) source: Source,
}

/// The way to learn more about a listed task.
pub(super) enum Source {
    /// It waits among the owned tasks of this worker.
    Worker(usize, Member),
    Set(Arc<LocalTasks>, Member),
    BlockOn(Arc<BlockOn>),
    Polled(OsThread),
    Job,
}

impl Listed {
    fn new(TaskInfo { id, site, priority }: TaskInfo, state: TaskState, source: Source) -> Self {
        let (name, waits) = (name_of(id), Vec::new());
        let (label, age, waited, stack, is_block_on) = (None, None, None, None, false);
        let task = TaskDump {
            id,
            name,
            label,
            site: site.location(),
            spawn_site: site,
            priority,
            state,
            age,
            waited,
            waits,
            stack,
            is_block_on,
        };
        Self { task, source }
    }

    fn block_on(id: Id, site: SpawnSite, source: Source) -> Self {
        let info = TaskInfo { id, site, priority: Priority::Normal };
        let mut listed = Self::new(info, TaskState::Running, source);
        listed.task.is_block_on = true;
        listed
    }

    fn member(member: Member, waiting: Waiting, source: impl FnOnce(Member) -> Source) -> Self {
        let (info, label, is_block_on) = (member.info(), member.label(), member.is_stand_in());
        let mut listed = Self::new(info, TaskState::Running, source(member)).waiting(waiting);
        (listed.task.label, listed.task.is_block_on) = (label, is_block_on);
        listed
    }

    fn waiting(mut self, Waiting { waits, first_since, since }: Waiting) -> Self {
        // The clock is read after the task's times, so that none of those is ahead of it.
        let now = millis(clock::exact());
        let ago = |time| Some(Duration::from_millis(now.wrapping_sub(time).into()));
        let task = &mut self.task;
        (task.state, task.age, task.waited) =
            (TaskState::Waiting(waits.main()), ago(first_since), ago(since));
        let other = (waits.main() == Wait::Other && !waits.has(Wait::Other)).then_some(Wait::Other);
        task.waits = other.into_iter().chain(waits.iter()).map(WaitDump::new).collect();
        self
    }

    /// Its identity in the ledger of lock holders.
    pub(super) fn party(&self) -> Party {
        match &self.source {
            Source::BlockOn(call) => call.party,
            _ => self.task.id.into(),
        }
    }

    pub(super) fn as_member(&self) -> Option<&Member> {
        match &self.source {
            Source::Worker(_, member) | Source::Set(_, member) => Some(member),
            _ => None,
        }
    }

    /// Whether it has been waiting, and still is.
    pub(super) fn is_still_waiting(&self) -> bool {
        let now = match &self.source {
            Source::BlockOn(call) => call.waiting(),
            _ => self.as_member().and_then(Member::waiting),
        };
        matches!(self.task.state, TaskState::Waiting(_)) && now.is_some()
    }
}

/// How many tasks have not ended, and all but those that are queued.
pub(super) fn list(scheduler: &Scheduler) -> (usize, Vec<Listed>) {
    let sets: Vec<_> = scheduler.outside.local_sets.lock().values().cloned().collect();
    let (mut listed, mut running) = (Vec::new(), running(scheduler));
    let places: HashMap<_, _> = running.iter().zip(0..).map(|(it, at)| (it.task.id, at)).collect();
    let mut add = |member: Member, source: &dyn Fn(Member) -> Source| match member.waiting() {
        Some(waiting) => listed.push(Listed::member(member, waiting, source)),
        // It may have set its label in an earlier poll.
        None => places
            .get(&member.info().id)
            .into_iter()
            .for_each(|&at| running[at].task.label = member.label()),
    };
    for (index, worker) in scheduler.workers.iter().enumerate() {
        worker.owned_tasks.walk(|member| add(member, &|member| Source::Worker(index, member)));
    }
    for set in &sets {
        set.owned_tasks.walk(|member| {
            // The future of a `run_until` is a part of whatever polls the set.
            if !member.is_stand_in() {
                add(member, &|member| Source::Set(Arc::clone(set), member));
            }
        });
    }

    // A task that has gone from one poll to a wait or another poll meanwhile is listed once.
    let mut unlisted: HashSet<_> = running.iter().map(|it| it.task.id).collect();
    listed.iter().for_each(|it| _ = unlisted.remove(&it.task.id));
    running.retain(|it| unlisted.remove(&it.task.id));
    listed.append(&mut running);
    let local: u64 = sets.iter().map(|set| set.alive.get()).sum();
    let tasks = listed.iter().filter(|it| !it.task.is_block_on).count();
    let pending = (scheduler.alive_tasks() + local as usize).max(tasks);

    let calls: Vec<_> = scheduler.outside.block_ons.lock().values().cloned().collect();
    listed.extend(calls.into_iter().map(|call| {
        let (waiting, listed) =
            (call.waiting(), Listed::block_on(Id::next(), call.site.into(), Source::BlockOn(call)));
        waiting.into_iter().fold(listed, Listed::waiting)
    }));
    let jobs = scheduler.pool.running().into_iter();
    listed.extend(jobs.map(|job| Listed::new(job, TaskState::BlockingJob, Source::Job)));
    (pending, listed)
}

/// The polls in progress. Of those on one thread, the innermost comes first.
fn running(scheduler: &Scheduler) -> Vec<Listed> {
    let task = |task, thread| Listed::new(task, TaskState::Running, Source::Polled(thread));
    let polled = |polling: &Polling| {
        let thread = OsThread(polling.thread());
        match polling.get()? {
            (None, site) => {
                Some(Listed::block_on(polling.stand_in()?, site, Source::Polled(thread)))
            }
            _ => {
                let mut listed = task(polling.live_task()?, thread);
                listed.task.label = polling.label_of(listed.task.id);
                Some(listed)
            }
        }
    };
    let sets: Vec<_> = scheduler.outside.local_sets.lock().values().cloned().collect();
    let in_place = scheduler.outside.in_place.lock().clone();
    let sets = sets.iter().map(|set| &set.polling);
    let pollings = sets.chain(scheduler.workers.iter().map(|state| &state.polling));
    let in_place = in_place.into_iter().map(|(info, thread)| task(info, thread));
    pollings.filter_map(polled).chain(in_place).collect()
}

/// Gives their stacks to the caller, and to the tasks whose polls are stuck.
pub(super) fn add_thread_stacks(scheduler: &Scheduler, listed: &mut [Listed]) {
    let thread_of = |listed: &Listed| match &listed.source {
        Source::Polled(thread) => Some(*thread),
        Source::BlockOn(call) => call.waiting().is_none().then_some(call.thread),
        _ => None,
    };
    let mut threads = HashMap::new();
    for it in listed.iter_mut().filter(|it| it.task.state == TaskState::Running) {
        if let Some(thread) = thread_of(it) {
            threads.entry(thread).or_insert(it);
        }
    }
    let polls = |thread: OsThread| {
        let mut workers = scheduler.workers.iter();
        workers.find(|it| it.polling.thread() == thread.0).map(|it| it.counters.polls.get())
    };
    let before: HashMap<_, _> = threads.keys().map(|&thread| (thread, polls(thread))).collect();
    if threads.keys().any(|&thread| thread != OsThread::current()) {
        thread::sleep(STUCK);
    }
    let patience = PATIENCE / threads.len().max(4) as u32;
    let still: HashSet<_> =
        running(scheduler).iter().map(|it| (it.task.spawn_site, thread_of(it))).collect();
    for (thread, it) in threads {
        let is_running = match it.source {
            Source::Polled(_) => still.contains(&(it.task.spawn_site, Some(thread))),
            _ => thread_of(it).is_some(),
        };
        let is_stuck = || is_running && polls(thread) == before[&thread];
        it.task.stack =
            is_stuck().then(|| Stack::of_thread(thread, patience)).flatten().filter(|_| is_stuck());
    }
}
