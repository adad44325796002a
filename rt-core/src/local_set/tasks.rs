//! The part of a set that only its own thread touches, and which set is current there.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use rt_task::{Id, JoinHandle, Ran, Roster, Schedule, Task, budget, clock, coop, inspect, spin};

use super::failure::Failure;
use super::inbox::{Delivery, Inbox};
use super::stand_in::StandIn;
use crate::handle::{Handle, context};
use crate::lanes::{Classes, Order};
use crate::policy::tuning::BURST;
use crate::probes::counters::{LocalTasks, millis};
use crate::probes::observer::Observers;
use crate::queue::{Lane, Private};
use crate::scheduler::next_id;
use crate::scheduler::thread_token::ThreadToken;
use crate::worker;

rt_task::loom::thread_local! {
    /// It has no destructor, so that a set can be dropped as its thread exits.
    static CURRENT: ManuallyDrop<RefCell<Option<Rc<Tasks>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

pub(crate) fn current() -> Option<Rc<Tasks>> {
    CURRENT.with(|current| current.borrow().clone())
}

/// Whether a set is running one of its tasks, or the future of its `run_until`.
pub(crate) fn is_in_task() -> bool {
    current().is_some_and(|set| set.polling.get() != Polling::Nothing)
}

pub(crate) struct Tasks {
    id: u64,
    classes: Classes<Private>,
    inbox: Arc<Inbox>,
    record: Arc<LocalTasks>,
    /// The runtime in which the set was last polled, whose dumps list it.
    runtime: RefCell<Option<Handle>>,
    polling: Cell<Polling>,
    /// The stand-ins that no `run_until` is using, and how many of all are in `classes`.
    spare_stand_ins: RefCell<Vec<Rc<StandIn>>>,
    queued_stand_ins: Cell<usize>,
    closed: Cell<bool>,
    pub(super) failure: Failure,
}

#[derive(Clone, Copy, PartialEq)]
enum Polling {
    Nothing,
    Task,
    /// The future of a `run_until`.
    Main,
}

#[cold]
#[inline(never)]
fn run_observed(runtime: &Handle, task: Task, step: impl FnOnce(Task) -> Ran) -> Ran {
    runtime.scheduler.observers.around_poll(None, task, step)
}

/// Sends a woken task to the inbox of the set that owns it.
#[derive(Clone, Copy)]
struct ToSet;

impl Schedule for ToSet {
    fn schedule(self, task: Task) {
        let inbox = task.owner().cast::<Inbox>();
        match current() {
            Some(set) if Arc::as_ptr(&set.inbox) == inbox => {
                if !task.is_stand_in() {
                    set.observe(|observers| observers.local_woken(None, &task));
                }
                set.push(task);
            }
            _ => {
                // SAFETY: a task that is woken has waited, so its set owns it. The set holds the
                // inbox until `close` has ended every task, so until this one is delivered.
                let inbox = unsafe {
                    Arc::increment_strong_count(inbox);
                    Arc::from_raw(inbox)
                };
                let is_event = inbox.thread != ThreadToken::current()
                    || worker::with_current(|at| {
                        at.is_some_and(|at| at.classes.current().is_urgent())
                    });
                inbox.deliver(if is_event { Lane::Events } else { Lane::Ready }, task);
            }
        }
    }
}

impl Tasks {
    pub(super) fn new() -> Rc<Self> {
        let inbox = Arc::new(Inbox::new());
        let owned_tasks = Roster::owned_by(Arc::as_ptr(&inbox).cast(), 0);
        Rc::new(Self {
            id: next_id(),
            classes: Classes::claim(Private, Order::Strict, false).expect("its queues are new"),
            inbox,
            record: Arc::new(LocalTasks::new(owned_tasks)),
            runtime: RefCell::new(None),
            polling: Cell::new(Polling::Nothing),
            spare_stand_ins: RefCell::default(),
            queued_stand_ins: Cell::new(0),
            closed: Cell::new(false),
            failure: Failure::default(),
        })
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    /// Whether every task has ended.
    pub(super) fn is_empty(&self) -> bool {
        self.record.alive.get() == 0
    }

    #[inline]
    #[track_caller]
    fn make_task<F: Future + 'static>(&self, future: F) -> (Task, JoinHandle<F::Output>) {
        // SAFETY: tasks leave the lanes and the inbox only through `Tasks`, which is not `Send`.
        // The inbox is never dropped with a task in it, since `close` waits for every one.
        unsafe { rt_task::spawn_local(future, ToSet) }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        let (task, handle) = self.make_task(future);
        task.open_span::<F>("local");
        self.admit(task);
        handle
    }

    fn admit(&self, task: Task) {
        if !self.closed.get() {
            self.record.alive.add(1);
            self.observe(|observers| observers.tell(|it| it.spawned(None, task.info())));
            self.push(task);
        }
    }

    /// A stand-in for a new `run_until`.
    pub(super) fn stand_in(&self) -> Rc<StandIn> {
        let spare = self.spare_stand_ins.borrow_mut().pop();
        spare.inspect(|spare| spare.reuse()).unwrap_or_else(|| {
            let stand_in = Rc::default();
            self.run_stand_in(self.make_task(StandIn::future(&stand_in)).0.stand_in());
            stand_in
        })
    }

    #[inline]
    fn push(&self, task: Task) {
        if !self.record.is_running.load(Relaxed) {
            self.inbox.wake_runners(Some(task));
        } else if self.count_if_stand_in(&task) && self.polling.get() == Polling::Main {
            let lanes = self.classes.open(task.class());
            if coop::has_budget_remaining() {
                lanes.push_yielded(Lane::Yielded, task);
            } else if budget::is_reading() {
                lanes.push_event(Lane::Reading, task);
            } else {
                self.classes.meter.read_next();
                lanes.push_spent(budget::is_behind(), task);
            }
        } else {
            self.classes.push(task);
        }
    }

    /// For a task that is about to be put in `classes`.
    #[inline]
    fn count_if_stand_in(&self, task: &Task) -> bool {
        self.queued_stand_ins.update(|count| count + usize::from(task.is_stand_in()));
        task.is_stand_in()
    }

    /// Returns whether there were any.
    #[inline]
    fn accept(&self, delivery: Delivery) -> bool {
        if delivery.is_empty() {
            return false;
        }
        for (lane, task) in delivery {
            self.count_if_stand_in(&task);
            let lanes = self.classes.open(task.class());
            lanes.queues.push(lane, task);
            lanes.reconsider();
        }
        true
    }

    /// Runs tasks, and `main` in its stand-in's turns, until that is ready or whatever runs the set is
    /// due to look at events. Arranges the next poll.
    pub(super) fn poll<T>(
        self: &Rc<Self>,
        key: u64,
        stand_in: Option<&StandIn>,
        cx: &mut Context<'_>,
        mut main: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let (classes, running) = (&self.classes, Running::new(self));
        if self.failure.begin_run() {
            self.fail(&running);
        }
        // A dump is to show where `main` waits, and not that the set waits for its tasks.
        let outer = cx.waker();
        let waker = inspect::own_waker(outer).unwrap_or(outer);
        let mut poll_main = |stand_in: &StandIn| {
            self.polling.set(Polling::Main);
            let (queued, poll) = (self.queued_stand_ins.get(), stand_in.poll(outer, &mut main));
            self.polling.set(Polling::Nothing);
            if self.queued_stand_ins.get() == queued {
                stand_in.ration.note_wait();
            }
            poll
        };
        self.follow_runtime();
        self.accept(stand_in_first(self.inbox.collect()));
        // `main` may be polled without a wake, as any future may. But if its stand-in is queued, it
        // waits for that turn.
        if let Some(stand_in) =
            stand_in.filter(|it| it.has_run() || self.queued_stand_ins.get() == 0)
        {
            // If it gets anywhere without a wake, it has found an event whose wake is still to come,
            // such as a timer that is due.
            if !stand_in.has_run() && !clock::is_counted() {
                classes.current().begin_event();
            }
            if let output @ Poll::Ready(_) = poll_main(stand_in) {
                return output;
            } else if self.queued_stand_ins.get() > 0 && classes.has_lone_yielder() {
                waker.wake_by_ref();
                return Poll::Pending;
            }
        }
        self.start_batch();
        let top = || classes.top().unwrap_or_else(|| (classes.current_class(), classes.current()));
        let (first, began) = (&top().1.queues, classes.meter.now());
        let events_end = first.span(Lane::Events).end;
        loop {
            let Some((task, _)) = classes.next() else {
                // A `run_until` inside one of the tasks may have run our stand-in.
                match stand_in.filter(|it| it.has_run()).map(&mut poll_main) {
                    Some(output @ Poll::Ready(_)) => return output,
                    Some(Poll::Pending) => continue,
                    None => {}
                }
                if self.accept(self.inbox.collect_and_wait(key, waker)) {
                    continue;
                }
                classes.forget_debts();
                classes.trim();
                return Poll::Pending;
            };
            classes.begin(&task);
            if self.failure.is_watching() && !task.is_stand_in() {
                self.run_watched(task, &running);
            } else if !task.is_stand_in() {
                let id = task.id();
                self.run(task, |task| {
                    task.run_noting_end(&self.record.owned_tasks, move || self.note_end(id))
                });
            } else {
                self.queued_stand_ins.update(|count| count - 1);
                self.run_stand_in(task);
                match stand_in.filter(|it| it.has_run()).map(&mut poll_main) {
                    Some(output @ Poll::Ready(_)) => return output,
                    Some(Poll::Pending) => {}
                    // It is another runner's.
                    None => self.inbox.wake_runners(None),
                }
            }
            let look_is_due = classes.end().inspect(|_| _ = self.accept(self.inbox.collect()));
            // Before the set yields, it runs the events that it had at the start of this poll, and
            // their followers. Otherwise each would wait again behind the runtime's other work, and
            // all of the set's events together would get no more turns than one task.
            let is_urgent = || {
                top().1.queues.len(Lane::Followers) > 0
                    || first.span(Lane::Events).start < events_end
                        && classes.meter.now().abs_diff(began) < BURST
            };
            if look_is_due == Some(true) && !is_urgent() || classes.has_lone_yielder() {
                let (class, lanes) = top();
                worker::with_current(|at| at.map(|at| at.resume_main_for(class, &lanes.queues)));
                waker.wake_by_ref();
                return Poll::Pending;
            }
        }
    }

    fn start_batch(&self) {
        let (meter, counted) = (&self.classes.meter, clock::is_counted());
        meter.time_every_poll(counted);
        meter.resume();
        // The clock that the meter has just read may be a little ahead.
        let now = if counted { clock::exact() } else { meter.now().saturating_sub(clock::SLICE) };
        self.record.owned_tasks.set_clock(millis(now));
    }

    /// Has `step` poll or drop `task`, and keeps the record.
    #[inline(always)]
    fn run(&self, task: Task, step: impl FnOnce(Task) -> Ran) {
        let (info, outer) = (task.info(), self.polling.replace(Polling::Task));
        self.record.polling.begin(info);
        let watcher =
            self.runtime.borrow().as_ref().filter(|at| at.scheduler.observers.any()).cloned();
        let ran = match watcher {
            None => step(task),
            Some(runtime) => run_observed(&runtime, task, step),
        };
        self.record.polling.end();
        self.polling.set(outer);
        match ran {
            Ran::Waiting(_) | Ran::Finished => {}
            Ran::Again { task, spent_budget } => self.classes.push_again(task, spent_budget),
        }
    }

    /// Runs a task whose panic would end the set.
    #[cold]
    fn run_watched(self: &Rc<Self>, task: Task, running: &Running<'_>) {
        let id = task.id();
        let step = |task: Task| task.run_noting_end(&self.record.owned_tasks, || self.note_end(id));
        if self.failure.watch(id, || self.run(task, step)) {
            self.fail(running);
        }
    }

    #[cold]
    fn fail(self: &Rc<Self>, running: &Running<'_>) -> ! {
        // A task of this set that is further up the stack could not be dropped.
        if !running.was_running {
            self.close();
        }
        self.failure.raise()
    }

    #[inline]
    fn note_end(&self, task: Id) {
        self.record.polling.note_ended(task);
        self.record.alive.add(1_u64.wrapping_neg());
    }

    /// Dumps and observers are not told of a stand-in.
    fn run_stand_in(&self, task: Task) {
        if let Ran::Again { task, .. } = task.run(&self.record.owned_tasks) {
            self.accept(vec![(Lane::Events, task)]);
        }
    }

    /// Shows the tasks in the dumps and profiles of the current runtime, if there is one.
    fn follow_runtime(&self) {
        let listed = self.runtime.borrow().as_ref().map(Handle::id);
        let moved = context::with_handle(|at| (listed != Some(at.id())).then(|| at.clone()));
        if let Some(runtime) = moved.flatten() {
            self.leave_runtime();
            self.inbox.report_to(&runtime);
            runtime.scheduler.outside.local_sets.lock().insert(self.id, Arc::clone(&self.record));
            self.runtime.replace(Some(runtime));
        }
    }

    fn leave_runtime(&self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.scheduler.outside.local_sets.lock().remove(&self.id);
        }
    }

    #[inline]
    fn observe(&self, tell: impl FnOnce(&Observers)) {
        if let Some(runtime) = &*self.runtime.borrow() {
            tell(&runtime.scheduler.observers);
        }
    }

    /// One runner has ended. The others are told of any tasks that it leaves.
    pub(super) fn retire_runner(&self, key: u64, stand_in: Option<&Rc<StandIn>>) {
        // The set may never be polled again, and so never run dry.
        self.classes.trim();
        self.spare_stand_ins.borrow_mut().extend(stand_in.cloned());
        self.inbox.forget_runner(key);
        if self.classes.backlog() > 0 {
            self.inbox.wake_runners(None);
        }
    }

    /// Drops every task, and refuses new ones.
    pub(super) fn close(self: &Rc<Self>) {
        self.closed.set(true);
        let _running = Running::new(self);
        self.record.owned_tasks.abort_all();
        loop {
            while let Some((task, _)) = self.classes.next() {
                if !task.is_stand_in() {
                    let id = task.id();
                    self.run(task, |task| {
                        task.cancel_noting_end(|| self.note_end(id));
                        Ran::Finished
                    });
                }
            }
            if !self.accept(self.inbox.collect()) {
                if self.is_empty() && self.record.owned_tasks.is_empty() {
                    return self.leave_runtime();
                }
                // Another thread has just woken a task, and is about to deliver it.
                spin::wait_until(|| self.accept(self.inbox.collect()));
            }
        }
    }
}

/// Of what was woken while the set was not running, the future of `run_until` goes first, as on
/// Tokio. Simulators count on it: if a task's timer is due just as a step of the simulation ends,
/// that task runs in the next step.
#[inline]
fn stand_in_first(mut delivery: Delivery) -> Delivery {
    if let Some(place) = delivery.iter().position(|(_, task)| task.is_stand_in()) {
        delivery[..=place].rotate_right(1);
    }
    delivery
}

/// Makes a set current and running for the length of a poll.
struct Running<'a> {
    tasks: &'a Tasks,
    was_running: bool,
    was_polling: Polling,
    _current: LocalEnterGuard,
}

impl<'a> Running<'a> {
    fn new(tasks: &'a Rc<Tasks>) -> Self {
        let was_running = tasks.record.is_running.load(Relaxed);
        tasks.record.is_running.store(true, Relaxed);
        Self {
            tasks,
            was_running,
            was_polling: tasks.polling.get(),
            _current: LocalEnterGuard::new(tasks),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.tasks.record.is_running.store(self.was_running, Relaxed);
        self.tasks.polling.set(self.was_polling);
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
