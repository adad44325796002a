//! Which of a thread's runnable tasks runs next.
//!
//! Runnable tasks are of three kinds. An *event* was woken by a socket, a timer or another thread.
//! *Bulk work* was spawned, or woken by a task. A *yielder* woke itself. Each kind has a few FIFO
//! queues, called [lanes](Lane). A *tiny* task is one whose polls are too short to be worth moving
//! to another core, and a *slice* is 100 µs.
//!
//! A worker and a `LocalSet` each have one [`Classes`], which first chooses a class, mainly by
//! priority. Of that class's [`Lanes`], the next task is the first of these:
//!
//! 1. On `multi_thread`, the task that the last poll spawned or woke last, a few times in a row,
//!    unless new events have arrived. A tree of tiny tasks is walked [depth first](depth_first).
//! 2. The *followers* of the event that ran last: what it spawned or woke, and what those did. After
//!    a slice, any that are left join the ready tasks.
//! 3. The oldest task of the first [`Lane`] that has tasks and [credit](Shares). The lanes of tasks
//!    that yielded wait, at a [`Barrier`], for those that were ready then.
//!
//! Under a seed it is any of the tasks, at random.

#![forbid(unsafe_code)]

mod classes;
mod depth_first;
mod meter;

use std::cell::{Cell, RefCell};
use std::ops::{Deref, Range};

use rt_task::{Id, Task, budget};

pub(crate) use self::classes::Classes;
use self::depth_first::DepthFirst;
pub(crate) use self::meter::Meter;
use crate::policy::tuning::{LIFO_STREAK, LONG_QUEUE, Nanos, READY_LIMIT, SLICE};
use crate::policy::{Barrier, LaneStanding, Set, Shares};
use crate::queue::{Lane, Owner, RunQueues};

/// The order among the tasks that tasks spawn and wake.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// First in, first out, which tests can count on.
    Strict,
    /// The newest may go first, and a long queue overflows.
    Loose,
}

pub(crate) struct Lanes<Q: Deref<Target = RunQueues>> {
    pub(crate) queues: Owner<Q>,
    order: Order,
    shares: RefCell<Shares<Lane>>,
    /// The lane that is being served, and the position in it at which its *turn* ends and a lane is
    /// chosen again.
    turn: Cell<Lane>,
    turn_end: Cell<u64>,
    /// Where a task that is spawned or woken now goes: `Followers`, `Events` or `Ready`.
    target: Cell<Lane>,
    /// When the followers' slice ends, once it has begun.
    followers_until: Cell<Option<Nanos>>,
    /// The thread's [count of reads](budget::reads) when their event began.
    reads: Cell<u32>,
    /// For followers of an event in another class: how much of its slice was left for them.
    followers_left: Cell<Option<Nanos>>,
    /// The task that the current poll queued last, and its lane.
    newest: Cell<Option<(Id, Lane)>>,
    /// Whether that poll then yielded.
    follows_yield: Cell<bool>,
    /// How many tasks in a row have gone first as the newest.
    streak: Cell<u8>,
    /// The last task that was woken by one that finished.
    last_joiner: Cell<Option<Id>>,
    depth_first: DepthFirst,
    /// The lane for the task that stands in for `block_on`'s future, if that wakes itself to go on
    /// running a `LocalSet`. With `None` it is queued like any other task.
    resume_in: Cell<Option<Lane>>,
    yielded: RefCell<Barrier>,
    overtaking: RefCell<Barrier>,
    /// How long the polls of `Yielded` have lately been. It rises at once and falls by halves.
    yielders_poll: Cell<Nanos>,
    /// The position of [`bulk`] when it was last empty.
    settled_at: Cell<u64>,
}

impl<Q: Deref<Target = RunQueues>> Lanes<Q> {
    #[inline]
    fn new(queues: Owner<Q>, order: Order) -> Self {
        Self {
            settled_at: Cell::new(bulk(&queues).start),
            queues,
            order,
            shares: RefCell::new(Shares::new()),
            turn: Cell::new(Lane::Ready),
            turn_end: Cell::new(0),
            depth_first: DepthFirst::default(),
            target: Cell::new(Lane::Ready),
            followers_until: Cell::new(None),
            reads: Cell::new(0),
            followers_left: Cell::new(None),
            newest: Cell::new(None),
            follows_yield: Cell::new(false),
            resume_in: Cell::new(None),
            streak: Cell::new(0),
            last_joiner: Cell::new(None),
            yielded: RefCell::default(),
            overtaking: RefCell::default(),
            yielders_poll: Cell::new(0),
        }
    }

    /// Queues a task that was spawned or woken on this thread.
    #[inline(always)]
    fn push(&self, mut lane: Lane, task: Task) {
        if self.order == Order::Loose && lane != Lane::Events {
            if lane == Lane::Ready && self.queues.len(lane) >= READY_LIMIT {
                lane = Lane::Overflow;
            }
            self.newest.set(Some((task.id(), lane)));
        }
        self.queues.push(lane, task);
    }

    /// Queues a task that was spawned or woken by an event of another class. It gets what is `left`
    /// of that event's slice, counted from when this class [next runs](Self::resume).
    fn push_follower(&self, left: Nanos, task: Task) {
        if self.queues.len(Lane::Followers) == 0 {
            self.followers_left.set(Some(left));
        }
        self.begin_event();
        self.push(Lane::Followers, task);
    }

    /// Makes followers of the tasks that are spawned or woken from now on.
    #[inline]
    pub(crate) fn begin_event(&self) {
        self.turn.set(Lane::Events);
        self.end_turn();
        self.target.set(Lane::Followers);
    }

    /// Starts the clock of any followers that were queued while another class ran.
    #[inline]
    fn resume(&self, now: impl FnOnce() -> Nanos) {
        if let Some(left) = self.followers_left.take() {
            self.followers_until.set(Some(now() + left));
        }
    }

    /// Queues a task that was woken during its own poll.
    #[inline(always)]
    fn push_again(&self, task: Task, spent_budget: bool) {
        match self.resume_in.get().filter(|_| task.is_stand_in()) {
            None if !task.has_yielded() => {
                self.push_event(if spent_budget { Lane::Reading } else { Lane::Ongoing }, task)
            }
            None if spent_budget => self.push_spent(task.is_behind(), task),
            None => self.push_yielded(Lane::Yielded, task),
            Some(lane) => {
                self.resume_in.set(None);
                self.queues.push(lane, task);
                self.reconsider();
            }
        }
    }

    /// Queues, as an event, a task whose next event came before its poll ended.
    pub(crate) fn push_event(&self, lane: Lane, task: Task) {
        self.queues.push(lane, task);
        self.reconsider();
    }

    /// `block_on`'s future runs a `LocalSet` whose queues are `inner`. Chooses the lane for the
    /// task that stands in for that future, by the most urgent work in the set.
    fn resume_for(&self, inner: &RunQueues) {
        // Behind `Ready`, the set's events would wait for a whole backlog.
        let bulk = (inner.len(Lane::Ready) > 0).then_some(Lane::Injected);
        self.resume_in.set(Lane::EVENTS.into_iter().find(|&lane| inner.len(lane) > 0).or(bulk));
    }

    #[inline(always)]
    pub(crate) fn push_yielded(&self, lane: Lane, task: Task) {
        if self.newest.get().is_some() {
            self.follows_yield.set(true);
        }
        self.queues.push(lane, task);
    }

    /// Queues a task that has spent its budget.
    ///
    /// In `Yielded` it would get one poll for each poll of every other yielder. That is too little
    /// if there are many, if their polls are long, or if it `is_behind`: it receives from a channel
    /// that keeps growing. It then goes to `Overtaking`, which has its own share of the time.
    pub(crate) fn push_spent(&self, is_behind: bool, task: Task) {
        let yielders = self.queues.len(Lane::Yielded);
        let are_long = yielders > 0 && self.yielders_poll.get() >= 2 * SLICE;
        let overtakes = is_behind || are_long || yielders >= LONG_QUEUE;
        self.push_yielded(if overtakes { Lane::Overtaking } else { Lane::Yielded }, task);
        if is_behind || are_long && !self.shares.borrow().has_credit(Lane::Yielded) {
            self.overtaking.borrow_mut().open(self.queues.span(Lane::Overtaking).end);
        }
    }

    /// Runs `wake` between polls, and queues the tasks that it spawns or wakes in `lane`.
    #[inline]
    fn collect<R>(&self, lane: Lane, wake: impl FnOnce() -> R) -> R {
        let (target, end) = (self.target.replace(lane), self.queues.span(lane).end);
        let result = wake();
        self.target.set(target);
        if self.queues.span(lane).end != end {
            self.reconsider();
        }
        result
    }

    /// Call it after pushing straight to the queues. It ends the current turn, as the new tasks may
    /// be more urgent.
    #[inline]
    pub(crate) fn reconsider(&self) {
        self.end_turn();
        if self.target.get() != Lane::Followers {
            self.newest.set(None);
        }
    }

    /// Whether what runs now is an event, one of its followers, or the code that collects events.
    #[inline]
    pub(crate) fn is_urgent(&self) -> bool {
        self.target.get() != Lane::Ready
    }

    /// Whether an event or a follower is queued.
    #[inline]
    pub(crate) fn has_event(&self) -> bool {
        Lane::EVENTS.into_iter().chain([Lane::Followers]).any(|lane| self.queues.len(lane) > 0)
    }

    /// Whether this thread is inside [`collect`](Self::collect) for events.
    #[inline]
    pub(crate) fn is_collecting(&self) -> bool {
        self.target.get() == Lane::Events
    }

    /// How many tasks would run before one that was pushed to `lane` now: those in the lane and,
    /// for a yielder, the bulk work that it gives way to.
    pub(crate) fn ahead_in(&self, lane: Lane) -> usize {
        let Range { start, end } = if lane >= Lane::Overtaking { bulk(&self.queues) } else { 0..0 };
        self.queues.len(lane) + LONG_QUEUE.min(end.saturating_sub(start) as usize)
    }

    /// Whether the only task is one that yielded.
    #[inline(always)]
    fn has_lone_yielder(&self) -> bool {
        self.queues.len(Lane::Yielded) == 1 && self.queues.backlog() == 1
    }

    #[inline(always)]
    fn next(&self) -> Option<Task> {
        self.next_in_turn().or_else(|| self.start_turn())
    }

    /// The next task, unless a lane has to be chosen for it.
    #[inline(always)]
    fn next_in_turn(&self) -> Option<Task> {
        let newest = self.newest.take();
        if self.depth_first.is_on()
            && let Some(task) = self.next_descendant()
        {
            return Some(task);
        }
        if let Some((_, lane)) = newest
            && self.may_go_first(lane)
            && let Some(task) = self.queues.pop_newest(lane)
        {
            return Some(task);
        }
        self.streak.set(0);
        if self.target.get() == Lane::Followers {
            if let Some(task) = self.queues.pop(Lane::Followers) {
                return Some(task);
            }
            self.followers_until.set(None);
            self.reads.set(budget::reads());
        }
        self.queues.pop_before(self.turn.get(), self.turn_end.get())
    }

    #[inline]
    fn next_descendant(&self) -> Option<Task> {
        let goes_on =
            self.turn_end.get() != 0 && self.depth_first.covers(self.queues.span(Lane::Ready).end);
        let task = goes_on.then(|| self.queues.pop_newest(Lane::Ready)).flatten();
        self.depth_first.note_next(task.as_ref().map(Task::id));
        task
    }

    /// `task`, whose poll began when the ready tasks ended at position `first`, now waits to join.
    #[inline(always)]
    pub(crate) fn note_join(&self, task: Id, first: u64, meter: &Meter) {
        if self.order == Order::Loose && !self.depth_first.is_on() && meter.was_tiny() {
            self.depth_first.begin(task, self.queues.span(Lane::Ready), first, meter.now());
        }
    }

    /// Whether a depth-first walk has gone on long enough to suggest that the other ready tasks are
    /// roots of large subtrees, and so are worth stealing.
    pub(crate) fn has_deep_tree(&self, meter: &Meter) -> bool {
        self.depth_first.is_deep(meter.now())
    }

    /// The task that was polled has finished. If it is one of many tiny ones that wake the same
    /// joiner, the joiner does not go first. It stays at the back of its lane, and then joins them
    /// all in one poll.
    #[inline(always)]
    pub(crate) fn note_finish(&self, meter: &Meter) {
        if let Some((id, lane)) = self.newest.get()
            && self.last_joiner.replace(Some(id)) == Some(id)
            && self.queues.len(lane) > 1
            && meter.was_tiny()
        {
            self.newest.set(None);
        }
    }

    /// Whether the newest task goes before the others in its lane. It does not after a long streak.
    /// Nor does it while yielders wait for those others, unless the poll that queued it then
    /// yielded.
    #[inline(always)]
    fn may_go_first(&self, lane: Lane) -> bool {
        self.streak.update(|streak| streak + 1);
        let follows_yield = self.follows_yield.take();
        self.streak.get() <= LIFO_STREAK
            && (self.queues.len(Lane::Yielded) == 0
                || follows_yield
                || lane == Lane::Followers
                || self.queues.len(lane) <= 1)
    }

    /// Chooses a lane, and takes its oldest task.
    #[inline(never)]
    fn start_turn(&self) -> Option<Task> {
        // An earlier owner of the queues may have left followers.
        self.demote_followers();
        self.target.set(Lane::Ready);
        self.end_turn();
        if rt_task::is_seeded() {
            return self.pick_at_random();
        }
        loop {
            let (lane, end) = self.choose()?;
            // If a thief came first, another lane may still have a task.
            if let Some(task) = self.queues.pop(lane) {
                self.turn.set(lane);
                self.turn_end.set(end);
                if lane < Lane::Ready {
                    self.target.set(Lane::Followers);
                    self.reads.set(budget::reads());
                }
                return Some(task);
            }
        }
    }

    /// The lane to serve, and how far.
    #[inline(always)]
    fn choose(&self) -> Option<(Lane, u64)> {
        let queues = &*self.queues;
        let mut ends = [u64::MAX; Lane::ALL.len()];
        let (bulk, yielded) = (bulk(queues), queues.span(Lane::Yielded));
        if bulk.is_empty() {
            self.settled_at.set(bulk.start);
        }
        // Tests yield to let other tasks finish. So on `current_thread` a yielder waits until there
        // is no bulk work or 64 tasks of it have run, even if those were queued after it.
        let least = self.settled_at.get() + LONG_QUEUE as u64;
        let least = if self.order == Order::Strict { least } else { 0 };
        let release = |barrier: &RefCell<Barrier>, own: Range<u64>, ahead, least| {
            if own.is_empty() { 0 } else { barrier.borrow_mut().release(own, ahead, least) }
        };
        // The turn of `Yielded` is bounded, so that `Overtaking` is considered again.
        ends[Lane::Yielded as usize] = release(&self.yielded, yielded.clone(), bulk, least)
            .min(yielded.start + LONG_QUEUE as u64);
        ends[Lane::Overtaking as usize] =
            release(&self.overtaking, queues.span(Lane::Overtaking), yielded, 0);

        let mut waiting = Set::EMPTY;
        for lane in Lane::ALL {
            let Range { start, end } = queues.span(lane);
            waiting = waiting.with(lane, start < end.min(ends[lane as usize]));
        }
        let lane = self.shares.borrow_mut().pick(waiting)?;
        Some((lane, ends[lane as usize]))
    }

    #[cold]
    fn pick_at_random(&self) -> Option<Task> {
        let queues = &self.queues;
        for lane in Lane::ALL.into_iter().filter(|&lane| lane != Lane::Ready) {
            queues.take_from(queues, lane, Lane::Ready, queues.len(lane));
        }
        queues.bring_forward(Lane::Ready, rt_task::random_below(queues.len(Lane::Ready) as u32));
        queues.pop(Lane::Ready)
    }

    /// Moves the followers to the back of the ready tasks, in order.
    #[inline]
    fn demote_followers(&self) {
        let queues = &self.queues;
        self.followers_until.set(None);
        if let followers @ 1.. = queues.len(Lane::Followers) {
            let room = match self.order {
                Order::Strict => followers,
                Order::Loose => READY_LIMIT.saturating_sub(queues.len(Lane::Ready)).min(followers),
            };
            queues.take_from(queues, Lane::Followers, Lane::Ready, room);
            queues.take_from(queues, Lane::Followers, Lane::Overflow, followers - room);
            let last = if room < followers { Lane::Overflow } else { Lane::Ready };
            self.newest.update(|newest| newest.map(|(id, _)| (id, last)));
        }
    }

    /// The followers have had their slice, and become bulk work. The exception is a single follower
    /// after a socket was read, which is likely to be the rest of a request. As bulk work it would
    /// wait behind the whole backlog, so it gets one more turn as an event.
    fn end_followers_slice(&self) {
        if self.queues.len(Lane::Followers) == 1 && self.reads.get() != budget::reads() {
            self.queues.take_from(&self.queues, Lane::Followers, Lane::Ongoing, 1);
            self.newest.set(None);
            self.end_turn();
        }
        self.demote_followers();
    }

    /// Ends the slice of the followers, or of a walk depth first, if it is over by `now`.
    #[inline]
    fn note_time(&self, now: Nanos) {
        self.depth_first.note_time(now);
        if self.target.get() == Lane::Followers {
            match self.followers_until.get() {
                // Their slice starts after the event's own poll, however long that was.
                None => self.followers_until.set(Some(now + SLICE)),
                Some(until) if now >= until => self.end_followers_slice(),
                Some(_) => {}
            }
        }
    }

    #[inline]
    fn charge(&self, time: Nanos) {
        if self.turn.get() == Lane::Yielded {
            self.yielders_poll.update(|old| time.max(old / 2));
        }
        if !self.shares.borrow_mut().charge(self.turn.get(), time) {
            self.end_turn();
        }
    }

    #[inline(always)]
    fn end_turn(&self) {
        self.turn_end.set(0);
    }

    fn take_standing(&self) -> LaneStanding {
        LaneStanding {
            shares: *self.shares.borrow(),
            yielded: self.yielded.take(),
            overtaking: self.overtaking.take(),
            settled_at: self.settled_at.get(),
        }
    }

    fn set_standing(&self, standing: LaneStanding) {
        self.shares.replace(standing.shares);
        self.yielded.replace(standing.yielded);
        self.overtaking.replace(standing.overtaking);
        self.settled_at.set(standing.settled_at);
    }

    /// Resets the credit of every lane. Call it when all are empty, since none is then being kept
    /// waiting.
    #[inline]
    fn forget_debts(&self) {
        *self.shares.borrow_mut() = Shares::new();
        self.followers_until.set(None);
    }
}

/// The lanes that a yield gives way to, as if they were one queue.
#[inline(always)]
fn bulk(queues: &RunQueues) -> Range<u64> {
    let spans = [Lane::Injected, Lane::Ready, Lane::Overflow].map(|lane| queues.span(lane));
    spans.into_iter().fold(0..0, |sum, span| sum.start + span.start..sum.end + span.end)
}
