//! Where a set's tasks go when they are woken while the set is not being polled.
//!
//! A *runner* is a future that runs the set: a `run_until`, or the set itself. A waker adds its
//! task and takes the runners' wakers under one lock, under which a runner leaves its waker and
//! looks for tasks. So either the runner sees the task, or it is woken.

#![forbid(unsafe_code)]

use std::mem;
use std::task::Waker;

use rt_task::Task;
use rt_task::loom::atomic::AtomicBool;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::spin::SpinLock;

use crate::handle::Handle;
use crate::queue::Lane;
use crate::scheduler::thread_token::ThreadToken;

/// Tasks, each with the lane that it is for.
pub(super) type Delivery = Vec<(Lane, Task)>;

pub(super) struct Inbox {
    /// The set's thread.
    pub(super) thread: ThreadToken,
    mail: SpinLock<Mail>,
    /// Whether `mail` may have tasks. It is written under the lock, and saves most polls from
    /// taking that.
    flag: AtomicBool,
}

#[derive(Default)]
struct Mail {
    tasks: Delivery,
    /// The futures that wait to run the set, each under a key of its own.
    runners: Vec<(u64, Waker)>,
    /// The runtime whose observer is told of wakes.
    runtime: Option<Handle>,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self {
            thread: ThreadToken::current(),
            mail: SpinLock::default(),
            flag: AtomicBool::new(false),
        }
    }

    pub(super) fn report_to(&self, runtime: &Handle) {
        let previous = self.mail.lock().runtime.replace(runtime.clone());
        drop(previous);
    }

    /// Adds a task that was woken away from its set.
    pub(super) fn deliver(&self, lane: Lane, task: Task) {
        self.wake_runners_after(|mail| {
            if let Some(runtime) = mail.runtime.as_ref().filter(|_| !task.is_stand_in()) {
                runtime.scheduler.observers.local_woken(None, &task);
            }
            mail.tasks.push((lane, task));
        });
    }

    /// Wakes the runners, with `task` for them if there is one.
    pub(super) fn wake_runners(&self, task: Option<Task>) {
        self.wake_runners_after(|mail| mail.tasks.extend(task.map(|task| (Lane::Ready, task))));
    }

    fn wake_runners_after(&self, add: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail.lock();
        add(&mut mail);
        self.flag.store(true, Relaxed);
        let runners = mem::take(&mut mail.runners);
        drop(mail);
        for (_, waker) in runners {
            rt_task::wake_contained(waker);
        }
    }

    /// Takes the tasks. It may miss one that has only just come.
    #[inline]
    pub(super) fn collect(&self) -> Delivery {
        if self.flag.load(Relaxed) { self.take(&mut self.mail.lock()) } else { Vec::new() }
    }

    fn take(&self, mail: &mut Mail) -> Delivery {
        self.flag.store(false, Relaxed);
        mem::take(&mut mail.tasks)
    }

    /// Takes all of the tasks, and has `waker` woken by the next.
    pub(super) fn collect_and_wait(&self, key: u64, waker: &Waker) -> Delivery {
        let mut waker = waker.clone();
        let mut mail = self.mail.lock();
        match mail.runners.iter_mut().find(|(known, _)| *known == key) {
            Some((_, stored)) => mem::swap(stored, &mut waker),
            None => mail.runners.push((key, waker)),
        }
        self.take(&mut mail)
    }

    pub(super) fn forget_runner(&self, key: u64) {
        let mut mail = self.mail.lock();
        let place = mail.runners.iter().position(|(known, _)| *known == key);
        let runner = place.map(|place| mail.runners.swap_remove(place));
        drop(mail);
        rt_task::contain(|| drop(runner));
    }
}
