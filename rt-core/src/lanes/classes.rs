//! Which [`Class`] of a thread's tasks runs next. A class is a priority, and whether the task is
//! pinned to a worker.
//!
//! Each class has [`Lanes`] of its own, and the classes share the thread as the lanes of one class do,
//! by [credit](Shares) for measured time. Until a thread meets a task that has a priority or is pinned, it
//! has only the default class's lanes, and nothing to choose.

use std::cell::{Cell, OnceCell, RefCell};

use rt_task::{Class, Priority, Task, clock};

use super::{Lanes, Meter, Order};
use crate::policy::tuning::{Nanos, SLICE};
use crate::policy::{Set, Shares, Standing};
use crate::queue::{Lane, Others, Owner, RunQueues, Store};

pub(crate) struct Classes<S: Store> {
    pub(crate) meter: Meter,
    default: Lanes<S::Queues>,
    /// The class that is being served, or was last.
    current: Cell<Class>,
    /// The class in which the task that stands in for `block_on`'s future is to be queued after
    /// this poll, if not its own.
    resume_in: Cell<Option<Class>>,
    mix: OnceCell<Box<Mix<S>>>,
    store: S,
}

/// What a thread needs once it has more than one class.
struct Mix<S: Store> {
    lanes: Others<Lanes<S::Queues>>,
    /// The classes that may have tasks, besides the current one.
    waiting: Cell<Set<Class>>,
    shares: RefCell<Shares<Class>>,
    /// Whether the last task to run was queued again by its own poll, as at a yield.
    follows_yield: Cell<bool>,
    /// The time that each priority has had since this was last taken.
    spent: [Cell<Nanos>; Priority::ALL.len()],
}

const ONE_OWNER: &str = "the default class's owner is the only thread to claim another's queues";

impl<S: Store> Classes<S> {
    /// Makes this thread the owner of the queues in `store`, unless they have one.
    #[inline(always)]
    pub(crate) fn claim(store: S, order: Order, has_siblings: bool) -> Option<Self> {
        let classes = Self {
            default: Lanes::new(Owner::claim(store.open(Class::DEFAULT))?, order),
            meter: Meter::new(has_siblings),
            current: Cell::new(Class::DEFAULT),
            resume_in: Cell::new(None),
            mix: OnceCell::new(),
            store,
        };
        if classes.store.is_mixed() {
            classes.mix();
        }
        Some(classes)
    }

    /// Lets another thread claim the queues, tasks and all.
    pub(crate) fn release(&self) {
        self.others().for_each(|lanes| lanes.queues.release());
        self.default.queues.release();
    }

    /// Owns the queues again, unless another thread does. One may have done so meanwhile.
    pub(crate) fn reclaim(&self) -> bool {
        if self.default.queues.reclaim() && self.store.is_mixed() {
            self.others().for_each(|lanes| assert!(lanes.queues.reclaim(), "{ONE_OWNER}"));
            self.mix().waiting.set(Set::of(&Class::ALL));
        }
        self.is_held()
    }

    #[inline(always)]
    pub(crate) fn is_held(&self) -> bool {
        self.default.queues.is_held()
    }

    #[inline]
    fn mix(&self) -> &Mix<S> {
        self.mix.get_or_init(|| {
            let queues = |class| Owner::claim(self.store.open(class)).expect(ONE_OWNER);
            Box::new(Mix {
                lanes: Others::new(|class| Lanes::new(queues(class), self.default.order)),
                waiting: Cell::new(Set::of(&Class::ALL)),
                shares: RefCell::new(Shares::new()),
                follows_yield: Cell::new(false),
                spent: Default::default(),
            })
        })
    }

    fn others(&self) -> impl Iterator<Item = &Lanes<S::Queues>> {
        self.mix.get().into_iter().flat_map(|mix| mix.lanes.iter())
    }

    /// The lanes of `class`, for reading.
    #[inline(always)]
    pub(crate) fn get(&self, class: Class) -> Option<&Lanes<S::Queues>> {
        if class == Class::DEFAULT {
            Some(&self.default)
        } else {
            Some(&self.mix.get()?.lanes[class])
        }
    }

    #[inline(always)]
    pub(crate) fn current_class(&self) -> Class {
        self.current.get()
    }

    #[inline(always)]
    pub(crate) fn current(&self) -> &Lanes<S::Queues> {
        self.get(self.current.get()).unwrap_or(&self.default)
    }

    /// The lanes of `class`, for putting tasks in.
    #[inline(always)]
    pub(crate) fn open(&self, class: Class) -> &Lanes<S::Queues> {
        if class == self.current.get() { self.current() } else { self.open_other(class) }
    }

    #[inline(never)]
    fn open_other(&self, class: Class) -> &Lanes<S::Queues> {
        self.mix().waiting.update(|waiting| waiting.with(class, true));
        self.get(class).expect("a mix has every class")
    }

    /// The classes that may have tasks, the highest priority first.
    #[inline(always)]
    fn waiting(&self) -> impl Iterator<Item = (Class, &Lanes<S::Queues>)> {
        let others = self.mix.get().map_or(Set::EMPTY, |mix| mix.waiting.get());
        let classes = others.with(self.current.get(), true).iter();
        classes.filter_map(|class| Some((class, self.get(class)?)))
    }

    /// The sum of `count` over the classes, of which any that has no tasks may be left out.
    #[inline(always)]
    pub(crate) fn sum(&self, count: impl Fn(Class, &Lanes<S::Queues>) -> usize) -> usize {
        match self.mix.get() {
            None => count(Class::DEFAULT, &self.default),
            Some(_) => self.waiting().map(|(class, lanes)| count(class, lanes)).sum(),
        }
    }

    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        self.sum(|_, lanes| lanes.queues.backlog())
    }

    /// The tasks that are not pinned.
    #[inline]
    pub(crate) fn movable(&self) -> usize {
        self.sum(|class, lanes| if class.is_pinned() { 0 } else { lanes.queues.backlog() })
    }

    /// The class of the highest priority that has tasks.
    #[inline]
    pub(crate) fn top(&self) -> Option<(Class, &Lanes<S::Queues>)> {
        self.waiting().find(|(_, lanes)| lanes.queues.backlog() > 0)
    }

    /// The highest priority among the tasks that are not pinned. It is `Normal` if there are none.
    #[inline]
    pub(crate) fn top_movable(&self) -> Priority {
        let movable = |_| {
            self.waiting().find(|(class, lanes)| !class.is_pinned() && lanes.queues.backlog() > 0)
        };
        self.mix.get().and_then(movable).map_or(Priority::Normal, |(class, _)| class.priority())
    }

    /// Whether the only task is one that yielded.
    #[inline(always)]
    pub(crate) fn has_lone_yielder(&self) -> bool {
        match self.mix.get() {
            None => self.default.has_lone_yielder(),
            Some(_) => self.current().has_lone_yielder() && self.backlog() == 1,
        }
    }

    /// Whether `task` is of the default class, as is every task that the thread has met so far.
    #[inline(always)]
    fn is_plain(&self, task: &Task) -> bool {
        task.class() == Class::DEFAULT && self.mix.get().is_none()
    }

    /// Queues a task that was spawned or woken on this thread.
    #[inline(always)]
    pub(crate) fn push(&self, task: Task) {
        if self.is_plain(&task) {
            self.default.push(self.default.target.get(), task);
        } else {
            self.push_mixed(task);
        }
    }

    /// The task is an event, a follower or bulk work in its class, as it would be in the current one.
    #[inline(never)]
    fn push_mixed(&self, task: Task) {
        let from = self.current();
        if task.class() == self.current.get() {
            return from.push(from.target.get(), task);
        }
        let to = self.open_other(task.class());
        let is_outranked = task.class().priority() < self.current.get().priority();
        let left =
            || from.followers_until.get().map_or(SLICE, |at| at.saturating_sub(clock::now()));
        match from.target.get() {
            Lane::Events => to.collect(Lane::Events, || to.push(Lane::Events, task)),
            // Only while its events have credit. Otherwise a stream of followers could take every
            // turn that a lower class gets.
            Lane::Followers if to.shares.borrow().has_credit(Lane::Events) && left() > 0 => {
                to.push_follower(left(), task);
            }
            _ => {
                to.push(Lane::Ready, task);
                to.newest.update(|newest| newest.filter(|_| !is_outranked));
            }
        }
    }

    /// Queues a task that was woken during its own poll.
    #[inline(always)]
    pub(crate) fn push_again(&self, task: Task, spent_budget: bool) {
        if spent_budget || !task.has_yielded() {
            self.meter.read_next();
        }
        if self.is_plain(&task) {
            self.default.push_again(task, spent_budget);
        } else {
            self.push_again_mixed(task, spent_budget);
        }
    }

    #[inline(never)]
    fn push_again_mixed(&self, task: Task, spent_budget: bool) {
        self.mix().follows_yield.set(true);
        let class = self.resume_in.take().filter(|_| task.is_stand_in()).unwrap_or(task.class());
        self.open(class).push_again(task, spent_budget);
    }

    /// `block_on`'s future runs a `LocalSet`, and is about to wake itself. The set's most urgent
    /// tasks are of `class`, in `inner`. The task that stands in for the future is then queued as
    /// one of those would be.
    pub(crate) fn resume_for(&self, class: Class, inner: &RunQueues) {
        self.open(class).resume_for(inner);
        self.resume_in.set(self.mix.get().map(|_| class));
    }

    /// Runs `wake` between polls, and queues the tasks that it spawns or wakes in `lane`.
    #[inline]
    pub(crate) fn collect<R>(&self, lane: Lane, wake: impl FnOnce() -> R) -> R {
        self.current().collect(lane, wake)
    }

    /// The next task, and the lanes that it is from.
    #[inline(always)]
    pub(crate) fn next(&self) -> Option<(Task, &Lanes<S::Queues>)> {
        match self.mix.get() {
            None => Some((self.default.next()?, &self.default)),
            Some(mix) => Some((self.next_of(mix)?, self.current())),
        }
    }

    #[inline(never)]
    fn next_of(&self, mix: &Mix<S>) -> Option<Task> {
        let (last, follows_yield) = (self.current.get(), mix.follows_yield.take());
        let mut waiting = mix.waiting.get().with(last, self.current().queues.backlog() > 0);
        let task = loop {
            let Some(mut class) = mix.shares.borrow_mut().pick(waiting) else { break None };
            let pinned = class.with_pinned(true);
            if class != pinned && waiting.has(pinned) && mix.shares.borrow().has_credit(pinned) {
                // The pinned and unpinned classes of one priority act as one: the class with an
                // event goes first, and otherwise a yield gives way to the other class.
                let has_event = |class| self.get(class).is_some_and(Lanes::has_event);
                class = class.with_pinned(match (has_event(class), has_event(pinned)) {
                    (false, false) | (true, true) => last.is_pinned() != follows_yield,
                    (_, is_pinned) => is_pinned,
                });
            }
            // Tiny polls are timed together, so those so far must be charged before the priority
            // changes.
            if class.priority() != self.current.get().priority() && self.meter.has_unaccounted() {
                self.account(clock::now());
            }
            self.current.set(class);
            self.current().resume(clock::now);
            match self.current().next() {
                None => waiting = waiting.with(class, false),
                task => break task,
            }
        };
        mix.waiting.set(waiting);
        task
    }

    /// A poll of `task` is about to start. Returns the work that it is expected to do.
    #[inline(always)]
    pub(crate) fn begin(&self, task: &Task) -> Nanos {
        self.meter.begin(task, |time| self.charge(time))
    }

    /// The poll is over, and its task is back in a queue if it is to be. Returns `None` unless the
    /// clock was read, and then whether it is time to look at events.
    #[inline(always)]
    pub(crate) fn end(&self) -> Option<bool> {
        let now = self.meter.end()?;
        let look = self.meter.look_is_due(now);
        if look || self.meter.expected() != 0 {
            self.account(now);
        }
        Some(look)
    }

    #[inline(never)]
    fn account(&self, now: Nanos) {
        self.charge(self.meter.account(now));
        self.current().note_time(now);
    }

    #[inline]
    fn charge(&self, time: Nanos) {
        self.current().charge(time);
        if let Some(mix) = self.mix.get() {
            let class = self.current.get();
            mix.shares.borrow_mut().charge(class, time);
            mix.spent[class.priority() as usize].update(|spent| spent + time);
        }
    }

    /// Accounts for the polls so far, before the thread does something else.
    pub(crate) fn pause(&self) {
        self.charge(self.meter.account(clock::now()));
    }

    /// The time that each priority has had since the last call, unless all has been `Normal`'s.
    #[inline]
    pub(crate) fn take_spent(&self) -> Option<[Nanos; Priority::ALL.len()]> {
        Some(self.mix.get()?.spent.each_ref().map(Cell::take))
    }

    /// Resets the credit of every class and lane. Call it when all are empty, since none is then
    /// being kept waiting.
    #[inline]
    pub(crate) fn forget_debts(&self) {
        self.default.forget_debts();
        if let Some(mix) = self.mix.get() {
            *mix.shares.borrow_mut() = Shares::new();
            mix.lanes.iter().for_each(Lanes::forget_debts);
        }
    }

    /// Takes the credit of the classes and lanes, for the next owner of the queues.
    pub(crate) fn take_standing(&self) -> Standing {
        self.pause();
        Standing {
            classes: self.mix.get().map(|mix| *mix.shares.borrow()),
            lanes: self.waiting().map(|(class, lanes)| (class, lanes.take_standing())).collect(),
        }
    }

    pub(crate) fn set_standing(&self, Standing { classes, lanes }: Standing) {
        classes.into_iter().for_each(|shares| _ = self.mix().shares.replace(shares));
        lanes.into_iter().for_each(|(class, standing)| self.open(class).set_standing(standing));
    }

    /// Gives back the room that a burst took.
    #[inline]
    pub(crate) fn trim(&self) {
        self.default.queues.trim();
        self.others().for_each(|lanes| lanes.queues.trim());
    }

    pub(crate) fn take_all(&self) -> Vec<Task> {
        self.waiting().flat_map(|(_, lanes)| lanes.queues.take_all()).collect()
    }
}

impl<S: Store> Drop for Classes<S> {
    #[inline]
    fn drop(&mut self) {
        // The next owner of the default class's queues must find the others free.
        self.mix.take();
    }
}
