//! Where a set's tasks go when they are woken while the set is not being polled.
//!
//! A waker adds its task and takes the runners' wakers under one lock, under which a runner leaves
//! its waker and looks for tasks. So either the runner sees the task, or it is woken.

#![forbid(unsafe_code)]

use std::mem;
use std::task::Waker;

use rt_task::Task;
use rt_task::latch::SpinLatch;

use crate::Handle;

pub(super) struct Inbox(SpinLatch<Mail>);

#[derive(Default)]
struct Mail {
    tasks: Vec<Task>,
    /// The futures that wait to run the set, each under a key of its own.
    runners: Vec<(u64, Waker)>,
    /// Whose observer hears of wakes.
    runtime: Option<Handle>,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self(SpinLatch::new(Mail::default()))
    }

    pub(super) fn report_to(&self, runtime: &Handle) {
        let previous = self.0.lock().runtime.replace(runtime.clone());
        drop(previous);
    }

    /// Adds a task that was woken away from its set.
    pub(super) fn deliver(&self, task: Task) {
        self.rouse(|mail| {
            if let Some(runtime) = &mail.runtime {
                runtime.scheduler.observe(|observer| observer.woken(None, task.label()));
            }
            mail.tasks.push(task);
        });
    }

    /// Wakes the runners, with `task` for them if there is one.
    pub(super) fn call_runners(&self, task: Option<Task>) {
        self.rouse(|mail| mail.tasks.extend(task));
    }

    fn rouse(&self, add: impl FnOnce(&mut Mail)) {
        let mut mail = self.0.lock();
        add(&mut mail);
        let runners = mem::take(&mut mail.runners);
        drop(mail);
        for (_, waker) in runners {
            rt_task::contain(|| waker.wake());
        }
    }

    pub(super) fn collect(&self) -> Vec<Task> {
        mem::take(&mut self.0.lock().tasks)
    }

    /// Has `waker` woken by the next task. Returns false if there is one already.
    pub(super) fn wait(&self, key: u64, waker: &Waker) -> bool {
        let mut waker = waker.clone();
        let mut mail = self.0.lock();
        match mail.runners.iter_mut().find(|(known, _)| *known == key) {
            Some((_, stored)) => mem::swap(stored, &mut waker),
            None => mail.runners.push((key, waker)),
        }
        mail.tasks.is_empty()
    }

    pub(super) fn forget_runner(&self, key: u64) {
        let mut mail = self.0.lock();
        let place = mail.runners.iter().position(|(known, _)| *known == key);
        let runner = place.map(|place| mail.runners.swap_remove(place));
        drop(mail);
        rt_task::contain(|| drop(runner));
    }
}
