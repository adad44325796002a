//! Turning one lane's events into totals for each spawn site.

use std::panic::Location;
use std::ptr;
use std::sync::{Arc, OnceLock};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use rt_core::driver::PollEnd;
use rt_task::{Id, Label};
use rustc_hash::FxHashMap;

use super::states::{FIRST_BUCKETS, Heading, Slot, State, States};
use crate::clock::Ticks;
use crate::session::{Cause, OpenPolls, Sink};

/// A file and a line.
pub(super) type Line = (&'static str, u32);

/// What a profile's lanes have in common.
pub(super) struct Shared {
    pub(super) states: States,
    /// The number of each site. A lane looks here once for each site that it meets.
    pub(super) sites: Mutex<FxHashMap<Line, u32>>,
    /// When the profile started, and what the tasks were doing then.
    pub(super) outset: OnceLock<(Ticks, FxHashMap<Id, Heading>)>,
}

impl Shared {
    pub(super) fn new() -> Self {
        let states = States::new(FIRST_BUCKETS);
        Self { states, sites: Mutex::default(), outset: OnceLock::new() }
    }
}

/// The totals of one site.
#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    pub(super) tasks: u64,
    /// By [`Heading`]. A million tasks that wait for hours would overflow 64 bits.
    pub(super) spent: [u128; Heading::COUNT],
    pub(super) longest_poll: Ticks,
    pub(super) polls: Option<Histogram<u64>>,
}

impl Totals {
    #[inline]
    pub(super) fn spend(&mut self, heading: Heading, ticks: Ticks) {
        self.spent[heading.index()] += u128::from(ticks);
    }

    #[inline]
    pub(super) fn add_poll(&mut self, ticks: Ticks) {
        self.spend(Heading::RUNNING, ticks);
        self.longest_poll = self.longest_poll.max(ticks);
        self.histogram().record(ticks).expect("the histogram grows to fit");
    }

    #[inline]
    fn histogram(&mut self) -> &mut Histogram<u64> {
        self.polls.get_or_insert_with(|| Histogram::new(2).expect("2 digits are allowed"))
    }

    fn merge(&mut self, other: &Self) {
        self.tasks += other.tasks;
        self.spent.iter_mut().zip(other.spent).for_each(|(spent, more)| *spent += more);
        self.longest_poll = self.longest_poll.max(other.longest_poll);
        if let Some(polls) = &other.polls {
            self.histogram().add(polls).expect("the histogram grows to fit");
        }
    }
}

struct OpenPoll {
    running: State,
    site: u32,
    slot: Option<Slot>,
}

pub(super) struct Tally {
    shared: Arc<Shared>,
    /// Site numbers by the address of their `Location`.
    numbers: FxHashMap<usize, u32>,
    open: OpenPolls<OpenPoll>,
    /// By site number.
    pub(super) totals: Vec<Totals>,
    pub(super) dropped: u64,
}

impl Tally {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        let (shared, numbers) = (Arc::clone(shared), FxHashMap::default());
        Self { shared, numbers, open: OpenPolls::new(), totals: Vec::new(), dropped: 0 }
    }

    #[inline]
    pub(super) fn number(&mut self, site: &'static Location<'static>) -> u32 {
        *self.numbers.entry(ptr::from_ref(site).addr()).or_insert_with(|| {
            let mut sites = self.shared.sites.lock();
            let next = sites.len() as u32;
            *sites.entry((site.file(), site.line())).or_insert(next)
        })
    }

    #[inline]
    pub(super) fn at(&mut self, site: u32) -> &mut Totals {
        if site as usize >= self.totals.len() {
            std::hint::cold_path();
            self.totals.resize_with(site as usize + 1, Totals::default);
        }
        &mut self.totals[site as usize]
    }

    /// Adds another lane's totals, and its polls that are still going on at `end`.
    pub(super) fn merge(&mut self, mut other: Self, end: Ticks) {
        while let Some(poll) = other.open.any().and_then(|task| other.open.end(task)) {
            self.at(poll.site).add_poll(poll.running.age(end));
        }
        (0..).zip(&other.totals).for_each(|(site, totals)| self.at(site).merge(totals));
        self.dropped += other.dropped;
    }

    /// Counts a task that has no slot, and gives it one.
    #[inline]
    fn meet(&mut self, task: Label, state: State) -> (Option<Slot>, u32) {
        let site = self.number(task.site);
        let slot = self.shared.states.claim(task.id.as_u64(), site, state);
        match slot {
            Some(_) => self.at(site).tasks += 1,
            None => self.dropped += 1,
        }
        (slot, site)
    }

    /// Moves a task on to `state`, and counts the time that it spent in the last.
    #[inline]
    fn advance(&mut self, now: Ticks, task: Label, state: State) -> (Option<Slot>, u32) {
        let Some((slot, site, last)) = self.shared.states.advance(task.id.as_u64(), state) else {
            return self.meet_older(now, task, state);
        };
        // A poll is counted by its own lane.
        if last.heading() != Heading::RUNNING {
            self.at(site).spend(last.heading(), last.age(now));
        }
        (Some(slot), site)
    }

    /// For a task whose spawn was not seen. If it was waiting at the outset, that wait ends here.
    #[cold]
    fn meet_older(&mut self, now: Ticks, task: Label, state: State) -> (Option<Slot>, u32) {
        let (slot, site) = self.meet(task, state);
        if let Some((start, tasks)) = self.shared.outset.get().filter(|_| slot.is_some())
            && let Some(&heading) = tasks.get(&task.id).filter(|it| **it != Heading::RUNNING)
        {
            let waited = now.saturating_sub(*start);
            self.at(site).spend(heading, waited);
        }
        (slot, site)
    }
}

impl Sink for Tally {
    fn queued(&mut self, now: Ticks, task: Label, cause: Cause) {
        let queued = State::new(Heading::QUEUED, now);
        match cause {
            Cause::Spawn => self.meet(task, queued),
            Cause::Wake => self.advance(now, task, queued),
        };
    }

    fn poll_started(&mut self, now: Ticks, task: Label) {
        let running = State::new(Heading::RUNNING, now);
        let (slot, site) = self.advance(now, task, running);
        self.open.start(task.id, OpenPoll { running, site, slot });
    }

    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd) {
        let Some(OpenPoll { running, site, slot }) = self.open.end(task) else { return };
        self.at(site).add_poll(running.age(now));
        let Some(slot) = slot else { return };
        let next = match end {
            PollEnd::Finished => return self.shared.states.free(slot),
            PollEnd::Waiting(wait) => Heading::waiting(wait),
            PollEnd::Queued => Heading::QUEUED,
        };
        self.shared.states.suspend(slot, running, State::new(next, now));
    }
}
