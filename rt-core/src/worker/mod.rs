//! A worker: the loop that runs tasks, for both flavours. [`crate::lanes`] says which runs next.
//!
//! A thread is a worker while it owns that worker's queues. Everything in [`Worker`] is private to
//! the thread and can be rebuilt, so handing a worker off is only releasing the queues.
//!
//! Between polls, every 20 µs or so, a worker makes a *look* at its timers, sockets and *siblings*,
//! the runtime's other workers ([`events`]). It lets siblings steal when that pays ([`share`]), and
//! guards against its own long polls ([`watch`]). With no tasks it [searches](search), and then
//! [parks](park).

pub(crate) mod block_on;
mod current;
mod events;
mod park;
pub(crate) mod pin;
mod poll;
mod search;
mod seeded;
mod share;
mod stand_in;
pub(crate) mod submit;
pub(crate) mod thread;
mod watch;

use std::cell::{Cell, OnceCell, RefCell};
use std::task::{Context, Poll};

use rt_task::loom::atomic::AtomicU8;
use rt_task::park::{Parker, Spinner};
use rt_task::{Class, Id, Task, clock};

pub(crate) use self::current::{index_in, with_current, with_own};
use crate::lanes::{Classes, Order};
use crate::policy::tuning::{Nanos, SLICE};
use crate::queue::ClassQueues;
use crate::scheduler::{Scheduler, WorkerState};
use crate::stack::sys::OsThread;

/// The future of a `current_thread` `block_on`.
pub(crate) type Main<'a> = RefCell<dyn FnMut(&mut Context<'_>) -> Poll<()> + 'a>;

pub(crate) struct Worker<'a> {
    pub(crate) scheduler: &'a Scheduler,
    pub(crate) index: usize,
    pub(crate) classes: Classes<&'a ClassQueues>,
    main: Option<&'a Main<'a>>,
    state: &'a WorkerState,
    has_siblings: bool,

    // Looking at events.
    /// The real time and the count of polls at the last look.
    last_look: Cell<(Nanos, u64)>,
    /// How long a poll took before that look, on average.
    poll_time: Cell<Nanos>,
    /// The poller that was polled last, and when.
    last_poller: Cell<(usize, Nanos)>,
    /// For each class, the position in `Lane::Ready` after the last injected task that was put
    /// there. Until those have run, later injected spawns go there too, so as not to pass them.
    earlier_end: [Cell<u64>; Class::ALL.len()],
    /// Set while tasks stream in from another thread: when to take the next of them.
    gather_until: Cell<Option<Nanos>>,

    // Sharing.
    /// The predicted work of the tasks that the last few polls queued.
    queued_work: Cell<Nanos>,
    /// If the current poll is timed by itself: its task, unless that has finished, and when it
    /// began.
    timed: Cell<Option<(Option<Id>, Nanos)>>,
    shared_at: Cell<Nanos>,
    next_offer: Cell<Nanos>,
    next_balance: Cell<Nanos>,
    next_listing: Cell<Nanos>,
    /// Whether it has just made a poll that was predicted to be long, or has woken while the
    /// watchdog was wary. Either way, the watchdog is not now holding it to the short deadline.
    has_been_away: Cell<bool>,
    watch_state: &'a AtomicU8,
    placement: pin::Placement,

    // Idling.
    /// Whether `Idle` may be counting us as a searcher.
    searching: Cell<bool>,
    spinner: Cell<Spinner>,
    parker: OnceCell<Parker>,
    woke_at: Cell<Nanos>,
    progress: seeded::Progress,
}

impl<'a> Worker<'a> {
    /// Makes this thread worker `index`, unless another is. The thread must hold a guard of
    /// [`Scheduler::runners`].
    #[inline(always)]
    pub(crate) fn claim(
        scheduler: &'a Scheduler,
        index: usize,
        main: Option<&'a Main<'a>>,
    ) -> Option<Self> {
        let (state, has_siblings) = (&*scheduler.workers[index], scheduler.workers.len() > 1);
        let is_fifo = scheduler.is_current_thread() || scheduler.config.unstable.disable_lifo_slot;
        let order = if is_fifo { Order::Strict } else { Order::Loose };
        let classes = Classes::claim(&state.queues, order, has_siblings)?;
        state.polling.set_thread(OsThread::current().0);
        state.counters.unstable.note_thread();
        let now = clock::exact();
        Some(Self {
            scheduler,
            index,
            classes,
            main,
            state,
            has_siblings,
            last_look: Cell::new((now, state.counters.polls.get())),
            poll_time: Cell::new(SLICE),
            last_poller: Cell::new((0, 0)),
            earlier_end: Default::default(),
            gather_until: Cell::new(None),
            queued_work: Cell::new(0),
            timed: Cell::new(None),
            shared_at: Cell::new(0),
            next_offer: Cell::new(now + SLICE),
            next_balance: Cell::new(0),
            next_listing: Cell::new(0),
            placement: pin::Placement::default(),
            has_been_away: Cell::new(false),
            watch_state: scheduler.watchdog.state_of(index),
            searching: Cell::new(false),
            spinner: Cell::new(Spinner::new()),
            parker: OnceCell::new(),
            woke_at: Cell::new(now),
            progress: seeded::Progress::default(),
        })
    }

    /// False once `block_in_place` has handed the worker off.
    #[inline(always)]
    pub(crate) fn is_held(&self) -> bool {
        self.classes.is_held()
    }

    fn backlog(&self) -> usize {
        self.classes.backlog()
    }

    /// Queues a task that was spawned on this thread.
    #[inline]
    pub(crate) fn admit(&self, task: Task) {
        self.state.counters.spawns.add(1);
        self.scheduler.observers.spawned(Some(self.index), &task);
        self.enqueue(task);
    }

    /// Queues a task that was woken on this thread.
    #[inline]
    pub(crate) fn schedule(&self, task: Task) {
        self.state.counters.unstable.note_wake(&task);
        self.scheduler.observers.woken(Some(self.index), &task);
        if self.may_run(&task) { self.enqueue(task) } else { self.forward(task) }
    }

    #[inline(always)]
    fn enqueue(&self, task: Task) {
        if !self.has_siblings {
            return self.classes.push(task);
        }
        let work = self.classes.meter.predict(&task);
        self.classes.push(task);
        if work != 0 || !self.is_watched() {
            self.consider_new_task(work);
        }
    }

    /// Runs tasks until `stop` is set, the runtime closes, or the worker is handed off.
    pub(crate) fn run(&self, stop: &Cell<bool>) {
        while self.is_held() && !stop.get() && !self.scheduler.is_closed() {
            self.step();
        }
    }

    #[inline(always)]
    fn step(&self) {
        match self.classes.next() {
            Some(task) => self.poll(task),
            None => self.find_work(),
        }
    }
}
