//! A worker: the loop that runs tasks, for both flavours.
//!
//! A thread is a worker while it owns that worker's run queue. Everything in [`Worker`] is private
//! to the thread and can be rebuilt, so handing a worker on is only releasing the queue.

#![forbid(unsafe_code)]

mod dive;
mod grain;
pub(crate) mod host;
mod intake;
mod load;
mod pack;
mod poll;
mod rescue;
mod search;
mod seeded;
mod share;
mod sleep;
mod stand_in;
pub(crate) mod thread;

use std::cell::{Cell, RefCell};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use rt_task::park::Spinner;
use rt_task::{Id, Task};

use self::dive::Dive;
use self::grain::{Grain, Reading};
use self::load::Load;
use crate::reactor::{WATCH_PERIOD, Wait, now};
use crate::scheduler::Scheduler;
use crate::scheduler::queue::Owner;
use crate::scheduler::station::{Sharing, Station};

/// How many tasks in a row may come from the slot while the queue waits. It trades the warm caches
/// of a hand-off against fairness.
const MAX_SLOT_STREAK: u32 = 8;
/// How often a busy worker asks the kernel about its descriptors, unless told otherwise. Behind a long
/// queue it asks less often, as what it learns would have to wait anyway.
const IO_PERIOD: Duration = Duration::from_micros(12);
const MAX_IO_PERIOD: Duration = Duration::from_micros(100);

/// The future of a `current_thread` `block_on`.
pub(crate) type Main<'a> = RefCell<dyn FnMut(&mut Context<'_>) -> Poll<()> + 'a>;

pub(crate) struct Worker<'a> {
    pub(crate) scheduler: &'a Scheduler,
    pub(crate) index: usize,
    main: Option<&'a Main<'a>>,
    /// The count of polls when `main` last had its turn.
    main_polled_at: Cell<u32>,
    station: &'a Station,
    queue: Owner<'a>,
    /// Off on `current_thread`, and while timers and descriptors are served, which keeps order.
    uses_slot: Cell<bool>,
    slot_streak: Cell<u32>,
    last_tenant: Cell<Option<Id>>,
    last_yielder: Cell<Option<Id>>,
    dive: Dive,
    /// Polls left in this batch.
    countdown: Cell<u32>,
    last_batch: Cell<Duration>,
    grain: RefCell<Grain>,
    load: RefCell<Load>,
    /// The worker that has room for our descriptors and timers.
    host: Cell<Option<usize>>,
    spinner: Cell<Spinner>,
    /// Whether `Idle` may be counting us as a searcher.
    searching: Cell<bool>,
    /// The longest of the last few sleeps, which suggests how long the next will be.
    recent_sleep: Cell<Duration>,
    /// Set while tasks stream in from outside: when to look for the next of them.
    next_intake: Cell<Option<Instant>>,
    /// In a seeded run, since when nothing has been able to happen.
    idle_since: Cell<Option<Instant>>,
    /// How many batches in a row have had nothing open to thieves.
    unshared_batches: Cell<u32>,
    next_io: Cell<Instant>,
    next_patrol: Cell<Instant>,
    next_offer: Cell<Instant>,
}

impl<'a> Worker<'a> {
    /// Makes this thread worker `index`, unless another is. It must be inside `runners`.
    pub(crate) fn claim(
        scheduler: &'a Scheduler,
        index: usize,
        main: Option<&'a Main<'a>>,
    ) -> Option<Self> {
        let station = &scheduler.stations[index];
        let queue = station.queue.claim()?;
        let now = now();
        let worker = Self {
            scheduler,
            index,
            main,
            main_polled_at: Cell::new(0),
            station,
            queue,
            uses_slot: Cell::new(!scheduler.is_current_thread()),
            slot_streak: Cell::new(0),
            last_tenant: Cell::new(None),
            last_yielder: Cell::new(None),
            dive: Dive::default(),
            countdown: Cell::new(1),
            last_batch: Cell::new(Duration::ZERO),
            idle_since: Cell::new(None),
            grain: RefCell::new(Grain::new(reading(station, now))),
            load: RefCell::new(Load::new(now)),
            host: Cell::new(None),
            spinner: Cell::new(Spinner::new()),
            searching: Cell::new(false),
            recent_sleep: Cell::new(sleep::LONGEST_REMEMBERED),
            next_intake: Cell::new(None),
            unshared_batches: Cell::new(0),
            next_io: Cell::new(now),
            next_patrol: Cell::new(now),
            next_offer: Cell::new(now),
        };
        if scheduler.is_current_thread() {
            // A tick for a host's loop leaves the worker lying down.
            let _ = scheduler.idle.get_up(index);
        }
        worker.start_batch(now);
        Some(worker)
    }

    /// False once `block_in_place` has handed the worker on.
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.queue.is_held()
    }

    /// Gives back the room in the queue that a burst took.
    pub(crate) fn trim(&self) {
        self.queue.trim();
    }

    fn has_siblings(&self) -> bool {
        self.scheduler.stations.len() > 1
    }

    fn backlog(&self) -> usize {
        self.station.backlog()
    }

    /// About how long the backlog will take.
    fn backlog_time(&self) -> Duration {
        self.grain.borrow().poll_time().saturating_mul(self.backlog() as u32)
    }

    /// Queues a task that was spawned on this thread.
    #[inline]
    pub(crate) fn admit(&self, task: Task) {
        self.keep_order();
        self.station.tally.spawns.add(1);
        self.scheduler.observe(|observer| observer.spawned(Some(self.index), task.label()));
        self.enqueue(task);
    }

    /// Queues a task that was woken on this thread.
    #[inline]
    pub(crate) fn schedule(&self, task: Task) {
        self.scheduler.observe(|observer| observer.woken(Some(self.index), task.label()));
        self.enqueue(task);
    }

    #[inline]
    fn enqueue(&self, task: Task) {
        if !self.uses_slot.get() {
            return self.queue.push(task);
        }
        if let Some(tenant) = self.queue.fill_slot(task) {
            self.queue.push(tenant);
        }
        if self.station.sharing() != Sharing::Nothing {
            self.share_new_task();
        }
    }

    /// Runs tasks until `stop` is set, the runtime closes, or the worker is handed on.
    pub(crate) fn run(&self, stop: &Cell<bool>) {
        while self.is_held() && !stop.get() && !self.scheduler.is_closed() {
            if self.countdown.get() == 0 {
                self.end_batch();
            }
            match self.next_task() {
                Some(task) => self.poll(task),
                None => self.find_work(),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn next_task(&self) -> Option<Task> {
        if self.dive.is_on()
            && let Some(task) = self.dive_on()
        {
            return Some(task);
        }
        if let Some(task) = self.queue.take_slot() {
            if self.may_jump_queue(&task) || self.station.queue.len() == 0 {
                return Some(task);
            }
            self.queue.push(task);
        }
        self.slot_streak.set(0);
        self.queue.pop()
    }

    /// Whether the slot's tenant goes before the queue. It does not after a long streak. Nor does a
    /// task that one short task after another wakes, such as a joiner or an actor: at the back of
    /// the queue it serves them all in one poll.
    #[inline(always)]
    fn may_jump_queue(&self, task: &Task) -> bool {
        let streak = self.slot_streak.replace(self.slot_streak.get().saturating_add(1));
        let again = self.last_tenant.replace(Some(task.id())) == Some(task.id());
        streak < MAX_SLOT_STREAK && !(again && self.station.sharing() == Sharing::Nothing)
    }

    /// Everything that a busy worker does besides polling tasks.
    #[inline(never)]
    fn end_batch(&self) {
        let now = now();
        self.record_batch(now);
        if !self.scheduler.injected.is_empty() {
            self.take_injected();
        }
        let backlog = self.backlog();
        self.serve_events(now);
        if self.has_siblings() {
            self.share_backlog(now);
        }
        self.pick_at_random();
        if self.backlog() > backlog + 1 {
            self.grain.borrow_mut().resume(crate::reactor::now());
        }
    }

    /// Serves whichever are due of our timers, our descriptors and the patrol. It follows every
    /// batch, whole or cut short by an empty queue, as a worker may never get as far as sleeping.
    fn serve_events(&self, now: Instant) {
        self.serve_timers(self.index, now);
        if self.station.poller.sources.any()
            && (now >= self.next_io.get() || self.scheduler.config.event_interval.is_some())
        {
            self.serve_descriptors(self.index, Wait::No);
            self.plan_io(now);
        }
        if self.has_siblings() && now >= self.next_patrol.get() {
            self.next_patrol.set(now + WATCH_PERIOD);
            self.patrol(now);
        }
    }

    fn plan_io(&self, now: Instant) {
        self.next_io.set(now + (self.backlog_time() / 4).clamp(IO_PERIOD, MAX_IO_PERIOD));
    }

    fn record_batch(&self, now: Instant) {
        let took = self.grain.borrow_mut().record(reading(self.station, now));
        self.station.tally.busy_nanos.add(took.as_nanos() as u64);
        self.last_batch.set(took);
        if self.has_siblings() && self.load.borrow_mut().record(took, now) {
            self.weigh_load(now);
        }
        self.start_batch(now);
    }

    fn start_batch(&self, now: Instant) {
        self.station.roster.set_clock(self.scheduler.uptime_millis(now));
        let (grain, config) = (self.grain.borrow(), &self.scheduler.config);
        let limits = [config.global_queue_interval, config.event_interval];
        self.countdown.set(limits.into_iter().flatten().fold(grain.batch(), u32::min));
        if grain.sharing() != Sharing::Nothing {
            self.dive.end();
        }
        if self.has_siblings() {
            self.update_seclusion(grain.sharing());
            self.station.set_sharing(grain.sharing());
        }
    }

    /// Runs `serve`, queueing the tasks that it wakes in order and calling no sibling for them.
    fn in_order<R>(&self, serve: impl FnOnce() -> R) -> R {
        let uses_slot = self.uses_slot.replace(false);
        let result = serve();
        self.uses_slot.set(uses_slot);
        result
    }

    /// Fires worker `index`'s due timers, and returns its next deadline.
    fn serve_timers(&self, index: usize, now: Instant) -> Option<Instant> {
        self.in_order(|| self.scheduler.services.expire(index, now))
    }

    fn serve_descriptors(&self, index: usize, wait: Wait) {
        self.in_order(|| self.scheduler.stations[index].poller.serve(wait));
    }
}

fn reading(station: &Station, at: Instant) -> Reading {
    Reading {
        at,
        polls: station.polls(),
        operations: rt_task::activity(),
        overhead: rt_task::overhead(),
    }
}
