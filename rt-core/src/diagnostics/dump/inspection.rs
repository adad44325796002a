//! Having each waiting task [inspected](rt_task::inspect), on a thread that may poll it.
//!
//! | task | polled by |
//! | --- | --- |
//! | one that may move between workers | a thread of the dump's own, so that no worker is held up, or needed |
//! | any other, if the caller is or can become the thread that runs it | the caller |
//! | any other | its own thread, in its turn, a few at a time |

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rt_task::budget::Wait;
use rt_task::inspect::{Leaf, Request};
use rt_task::park::Driving;
use rt_task::{Member, Ran, Roster, Task};

use super::listing::{Listed, Source};
use super::{TaskState, WaitDump};
use crate::handle::Handle;
use crate::scheduler::Scheduler;
use crate::scheduler::thread_token::ThreadToken;
use crate::stack::sys::OsThread;
use crate::stack::{self, Stack};
use crate::worker;
use crate::worker::block_on::borrow_the_worker;

/// An inspection that takes this long is blocked, most likely on a lock that a stuck thread has.
const BLOCKED: Duration = Duration::from_millis(200);
/// How many threads a dump may leave in such inspections.
const MAX_THREADS: usize = 8;
/// How many tasks another thread is asked to inspect at once. Its own events wait behind them.
const BATCH: usize = 16;
/// How long a thread that is not seen to be stuck may take to answer. It may not be running its tasks.
const PATIENCE: Duration = Duration::from_secs(1);
/// The key by which a thread of the dump's own says that it has finished.
const FINISHED: usize = usize::MAX;

/// Gives the waiting tasks their waits' stacks and subjects.
pub(super) fn inspect(scheduler: &Scheduler, listed: &mut [Listed]) {
    let (reply, replies) = mpsc::channel();
    let mut dump = Inspector { scheduler, listed, reply, replies, stacks: HashMap::new() };
    let (mut movable, mut bound) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for (key, it) in dump.listed.iter().enumerate() {
        let owner = match &it.source {
            _ if !matches!(it.task.state, TaskState::Waiting(_)) => continue,
            Source::Worker(worker, member)
                if member.is_pinned() || scheduler.is_current_thread() =>
            {
                Owner::Worker(*worker)
            }
            Source::Set(set, _) => Owner::Set(Arc::as_ptr(set).addr()),
            Source::BlockOn(_) => Owner::BlockOn(key),
            _ => {
                movable.push(key);
                continue;
            }
        };
        bound.entry(owner).or_default().push(key);
    }
    // If inspections block, those that could show a deadlock have been made.
    movable.sort_by_key(|&key| dump.listed[key].task.has_wait(Wait::Lock));
    dump.on_new_threads(movable);
    let mut bound = Vec::from_iter(bound.into_values());
    bound.retain(|keys| !dump.on_this_thread(keys));
    dump.on_their_threads(bound);
}

/// Whose thread must poll a task that no other thread may.
#[derive(Eq, Hash, PartialEq)]
enum Owner {
    Worker(usize),
    Set(usize),
    BlockOn(usize),
}

/// A task's key is its place in `listed`.
struct Inspector<'a> {
    scheduler: &'a Scheduler,
    listed: &'a mut [Listed],
    reply: Sender<(usize, Option<Vec<Leaf>>)>,
    replies: Receiver<(usize, Option<Vec<Leaf>>)>,
    stacks: HashMap<(Vec<usize>, Option<usize>), Stack>,
}

/// What the threads of a dump's own share.
struct Shared {
    /// Taken from the back.
    tasks: Mutex<Vec<(usize, usize, Member)>>,
    /// The inspection that began last.
    latest: Mutex<Option<(usize, OsThread)>>,
    request: Request,
}

impl Inspector<'_> {
    fn request(&self, key: usize) -> Request {
        Request { key, unwind: stack::unwind, reply: self.reply.clone() }
    }

    fn accept(&mut self, (key, leaves): (usize, Option<Vec<Leaf>>)) {
        let Some((listed, mut leaves)) = self.listed.get_mut(key).zip(leaves) else { return };
        let future_type =
            listed.as_member().filter(|it| !it.is_stand_in()).map(Member::future_type);
        if leaves.is_empty() {
            // It has not taken the waker, so nothing shows where it is.
            let kinds = listed.task.waits.iter().map(|wait| wait.kind);
            leaves.extend(kinds.map(|kind| Leaf { kind, subject: None, stack: Vec::new() }));
        }
        let describe = |Leaf { kind, subject, stack }| {
            let known = self.stacks.entry((stack, future_type.map(|name| name.as_ptr().addr())));
            let stack =
                known.or_insert_with_key(|key| Stack::of_future(key.0.clone(), future_type));
            WaitDump { stack: Some(stack.clone()), subject, ..WaitDump::new(kind) }
        };
        listed.task.waits = leaves.into_iter().map(describe).collect();
        listed.task.stack = None;
    }

    fn on_new_threads(&mut self, keys: Vec<usize>) {
        let task = |key: usize| match &self.listed[key].source {
            Source::Worker(worker, member) => Some((key, *worker, member.clone())),
            _ => None,
        };
        let tasks = Mutex::new(Vec::from_iter(keys.into_iter().filter_map(task)));
        let shared =
            Arc::new(Shared { tasks, latest: Mutex::new(None), request: self.request(FINISHED) });
        for _ in (0..MAX_THREADS).take_while(|_| !shared.tasks.lock().is_empty()) {
            let (scheduler, work) = (self.scheduler.to_arc(), Arc::clone(&shared));
            if self.scheduler.pool.start(move || work.run(&scheduler)).is_err() {
                break;
            }
            let mut last = None;
            let (key, thread) = loop {
                match self.replies.recv_timeout(BLOCKED / 2) {
                    Ok((FINISHED, _)) => return,
                    Ok(reply) => self.accept(reply),
                    Err(_) => match *shared.latest.lock() {
                        Some(latest) if last == Some(latest) => break latest,
                        None if self.scheduler.is_closed() => return,
                        latest => last = latest,
                    },
                }
            };
            self.listed[key].task.stack = Stack::of_thread(thread, BLOCKED);
        }
        shared.tasks.lock().clear();
    }

    /// `keys` have one owner. Returns false if another thread must be asked.
    fn on_this_thread(&mut self, keys: &[usize]) -> bool {
        let scheduler = self.scheduler;
        match &self.listed[keys[0]].source {
            Source::Set(set, _) if set.polling.thread() == OsThread::current().0 => {
                // Outside the set's poll a task would not find the set, if it went on.
                if set.is_running.load(Relaxed) {
                    let set = Arc::clone(set);
                    self.run_all(keys, &set.owned_tasks, || set.alive.add(1_u64.wrapping_neg()));
                }
                true
            }
            &Source::Worker(index, _) => {
                let owned_tasks = &scheduler.workers[index].owned_tasks;
                let mut run_all =
                    || self.run_all(keys, owned_tasks, || scheduler.outside.note_finish());
                if worker::index_in(scheduler) == Some(index) {
                    run_all();
                    return true;
                }
                let is_foreign =
                    scheduler.config.local_to.is_some_and(|it| it != ThreadToken::current());
                let mut is_done = scheduler.is_closed();
                if scheduler.is_current_thread() && !is_foreign {
                    let runtime = Handle::lease(scheduler.to_arc());
                    let _inside = (runtime.enter(), Driving::begin());
                    borrow_the_worker(scheduler, || {
                        run_all();
                        is_done = true;
                    });
                }
                is_done
            }
            _ => false,
        }
    }

    /// The caller is the owner of these tasks.
    fn run_all(&mut self, keys: &[usize], owned_tasks: &Roster, note_end: impl Fn()) {
        for &key in keys {
            let member = self.listed[key].as_member().expect("only owned tasks are inspected here");
            // SAFETY: this is the thread that runs the task, unless it is pinned, which `run` looks at.
            if let Some(task) = unsafe { member.claim(self.request(key)) } {
                run(self.scheduler, task, owned_tasks, &note_end);
                member.withdraw();
            }
            while let Ok(reply) = self.replies.try_recv() {
                self.accept(reply);
            }
        }
    }

    /// Each of `queues` has the keys of one owner's tasks. An owner that does not answer is asked no more.
    fn on_their_threads(&mut self, mut queues: Vec<Vec<usize>>) {
        let caller = OsThread::current();
        let is_stuck = |it: &Listed| {
            it.task.stack.is_some()
                && !matches!(it.source, Source::Polled(thread) if thread == caller)
        };
        let patience = if self.listed.iter().any(is_stuck) { BLOCKED } else { PATIENCE };
        while queues.iter().any(|keys| !keys.is_empty()) {
            let mut asked = HashMap::new();
            for (owner, keys) in queues.iter_mut().enumerate() {
                let batch = keys.drain(keys.len().saturating_sub(BATCH)..);
                asked.extend(batch.filter(|&key| self.ask(key)).map(|key| (key, owner)));
            }
            let mut heard = Instant::now();
            while !asked.is_empty() && heard.elapsed() < patience {
                if let Ok(reply) = self.replies.recv_timeout(Duration::from_millis(5)) {
                    heard = Instant::now();
                    asked.remove(&reply.0);
                    self.accept(reply);
                } else {
                    // One that was aborted first does not answer.
                    let members =
                        asked.keys().filter_map(|&key| Some((key, self.listed[key].as_member()?)));
                    for (key, member) in Vec::from_iter(members.filter(|it| it.1.is_finished())) {
                        member.withdraw();
                        asked.remove(&key);
                    }
                }
            }
            for (key, owner) in asked {
                self.listed[key].as_member().inspect(|member| member.withdraw());
                queues[owner].clear();
            }
        }
    }

    /// Returns whether an answer is due.
    fn ask(&self, key: usize) -> bool {
        match &self.listed[key].source {
            Source::BlockOn(call) => {
                call.ask(self.request(key));
                true
            }
            Source::Worker(_, member) | Source::Set(_, member) => {
                // SAFETY: the task is scheduled.
                unsafe { member.claim(self.request(key)) }.map(Task::schedule).is_some()
            }
            Source::Polled(_) | Source::Job => false,
        }
    }
}

impl Shared {
    fn run(&self, scheduler: &Scheduler) {
        let (guard, _driving) = (scheduler.runners.enter(), Driving::begin());
        let next = || self.tasks.lock().pop().filter(|_| guard.is_some() && !scheduler.is_closed());
        while let Some((key, worker, member)) = next() {
            *self.latest.lock() = Some((key, OsThread::current()));
            // SAFETY: all that `multi_thread` runs is `Send`, and `run` schedules a pinned task.
            if let Some(task) = unsafe { member.claim(Request { key, ..self.request.clone() }) } {
                let owned_tasks = &scheduler.workers[worker].owned_tasks;
                run(scheduler, task, owned_tasks, || scheduler.outside.note_finish());
                member.withdraw();
            }
        }
        drop(guard);
        scheduler.stir_finisher();
        _ = self.request.reply.send((FINISHED, None));
    }
}

/// Runs a task that was claimed for an inspection, or schedules one that this thread may not poll.
fn run(scheduler: &Scheduler, task: Task, owned_tasks: &Roster, note_end: impl Fn()) {
    // It may have been pinned since it was listed, or `block_in_place` may have handed the worker off.
    if task.pinned_to().is_some_and(|index| worker::index_in(scheduler) != Some(index)) {
        return task.schedule();
    }
    let (info, observers) = (task.info(), &scheduler.observers);
    let hooks = observers.hooks().filter(|_| !task.is_stand_in());
    let step = |task: Task| {
        scheduler.close_on_panic(info.id, || task.run_noting_end(owned_tasks, note_end))
    };
    match observers.around_poll(None, task, step) {
        Ran::Again { task, .. } => task.schedule(),
        Ran::Finished => _ = hooks.inspect(|hooks| hooks.dropped(info)),
        Ran::Waiting(_) => {}
    }
}
