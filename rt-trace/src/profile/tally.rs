//! Turning one lane's events into totals for each spawn site.

use std::num::Wrapping;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use rt_core::driver::PollEnd;
use rt_task::{Id, Priority, TaskInfo};
use rustc_hash::FxHashMap;

use super::states::{FIRST_BUCKETS, Heading, Slot, State, States};
use crate::clock::Ticks;
use crate::names;
use crate::session::{Cause, OpenPolls, Sink};

/// Bounds the memory of a profile whose tasks each have a name of their own.
const MAX_NAMED_ROWS: usize = 256;

/// Where tasks were spawned, and their priority.
pub(super) type Source = (&'static Location<'static>, Priority);

/// What a row of the profile is of.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct Origin {
    pub(super) file: &'static str,
    pub(super) line: u32,
    pub(super) name: Option<Arc<str>>,
    pub(super) priority: Priority,
}

impl Origin {
    /// A title takes the place of the file, at line 0, so that its sites share one row.
    fn unnamed((site, priority): Source) -> Self {
        let (file, line) =
            names::title(site).map_or((site.file(), site.line()), |title| (title, 0));
        Self { file, line, name: None, priority }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { name: Some(name), .. } => write!(f, "{name:?}"),
            Self { file: title, line: 0, .. } => f.write_str(title),
            Self { file, line, .. } => write!(f, "{file}:{line}"),
        }?;
        match self.priority {
            Priority::Normal => Ok(()),
            priority => write!(f, " ({priority})"),
        }
    }
}

/// What a task was doing when the profile started, and its name.
pub(super) type Older = (Heading, Option<Arc<str>>);

/// What a profile's lanes have in common.
pub(super) struct Shared {
    pub(super) states: States,
    /// The number of each site. A lane looks here once for each site that it meets.
    pub(super) sites: Mutex<FxHashMap<Origin, u32>>,
    /// When the profile started, and what the tasks were doing then.
    pub(super) outset: OnceLock<(Ticks, FxHashMap<Id, Older>)>,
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
    /// It wraps: one lane may count a task that another moves to a named row.
    pub(super) tasks: Wrapping<u64>,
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
    /// The time in a queue that led up to it.
    queued: Ticks,
    source: Source,
    site: u32,
    slot: Option<Slot>,
}

pub(super) struct Tally {
    shared: Arc<Shared>,
    /// Site numbers by the address of their `Location`, and their priority.
    numbers: FxHashMap<(usize, Priority), u32>,
    /// Those of the named rows for each priority, and whether there is room for no more.
    named: [(FxHashMap<Arc<str>, u32>, bool); Priority::ALL.len()],
    open: OpenPolls<OpenPoll>,
    /// By site number.
    pub(super) totals: Vec<Totals>,
    pub(super) dropped: u64,
}

impl Tally {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        let (shared, numbers) = (Arc::clone(shared), FxHashMap::default());
        Self {
            shared,
            numbers,
            named: Default::default(),
            open: OpenPolls::new(),
            totals: Vec::new(),
            dropped: 0,
        }
    }

    #[inline]
    pub(super) fn number(&mut self, site: Source) -> u32 {
        *self.numbers.entry((ptr::from_ref(site.0).addr(), site.1)).or_insert_with(|| {
            let mut sites = self.shared.sites.lock();
            let next = sites.len() as u32;
            *sites.entry(Origin::unnamed(site)).or_insert(next)
        })
    }

    /// The row of a task that may have a name.
    pub(super) fn row(&mut self, site: Source, name: Option<&str>) -> u32 {
        let name = name.filter(|_| names::is_grouping());
        name.and_then(|name| self.named_row(site, name)).unwrap_or_else(|| self.number(site))
    }

    fn named_row(&mut self, (site, priority): Source, name: &str) -> Option<u32> {
        let (known, is_full) = &mut self.named[priority as usize];
        if !*is_full && !known.contains_key(name) {
            let mut sites = self.shared.sites.lock();
            let next = sites.len();
            *is_full = next >= MAX_NAMED_ROWS;
            if *is_full {
                let alike = sites.iter().filter(|(at, _)| at.priority == priority);
                known.extend(alike.filter_map(|(at, &row)| Some((at.name.clone()?, row))));
            } else {
                let name = Arc::<str>::from(name);
                let origin = Origin {
                    file: site.file(),
                    line: site.line(),
                    name: Some(name.clone()),
                    priority,
                };
                known.insert(name, *sites.entry(origin).or_insert(next as u32));
            }
        }
        known.get(name).copied()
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
    fn meet(&mut self, task: Id, site: u32, state: State) -> Option<Slot> {
        let slot = self.shared.states.claim(task.as_u64(), site, state);
        match slot {
            Some(_) => self.at(site).tasks += 1,
            None => self.dropped += 1,
        }
        slot
    }

    /// Moves a task on to `state`, and counts the time that it spent in the last. Returns its slot,
    /// its site, and that time if it was in a queue.
    #[inline]
    fn advance(&mut self, now: Ticks, task: TaskInfo, state: State) -> (Option<Slot>, u32, Ticks) {
        let Some((slot, site, last)) = self.shared.states.advance(task.id.as_u64(), state) else {
            let (slot, site) = self.meet_older(now, task, state);
            return (slot, site, 0);
        };
        // A poll is counted by its own lane.
        if last.heading() != Heading::RUNNING {
            self.at(site).spend(last.heading(), last.age(now));
        }
        (Some(slot), site, if last.heading() == Heading::QUEUED { last.age(now) } else { 0 })
    }

    /// For a task whose spawn was not seen. If it was waiting at the outset, that wait ends here.
    #[cold]
    fn meet_older(&mut self, now: Ticks, task: TaskInfo, state: State) -> (Option<Slot>, u32) {
        let outset = self.shared.outset.get();
        let older = outset.and_then(|(start, tasks)| Some((*start, tasks.get(&task.id)?.clone())));
        let site = self.row(
            (task.site, task.priority),
            older.as_ref().and_then(|(_, (_, name))| name.as_deref()),
        );
        let slot = self.meet(task.id, site, state);
        if let Some((start, (heading, _))) = older
            && slot.is_some()
            && heading != Heading::RUNNING
        {
            self.at(site).spend(heading, now.saturating_sub(start));
        }
        (slot, site)
    }
}

impl Sink for Tally {
    fn queued(&mut self, now: Ticks, task: TaskInfo, cause: Cause) {
        let queued = State::new(Heading::QUEUED, now);
        match cause {
            Cause::Spawn => {
                let site = self.number((task.site, task.priority));
                self.meet(task.id, site, queued);
            }
            Cause::Wake => _ = self.advance(now, task, queued),
        }
    }

    fn poll_started(&mut self, now: Ticks, task: TaskInfo) {
        let running = State::new(Heading::RUNNING, now);
        let (slot, site, queued) = self.advance(now, task, running);
        self.open.start(
            task.id,
            OpenPoll { running, queued, source: (task.site, task.priority), site, slot },
        );
    }

    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd) {
        let Some(OpenPoll { running, site, slot, .. }) = self.open.end(task) else { return };
        self.at(site).add_poll(running.age(now));
        let Some(slot) = slot else { return };
        let next = match end {
            PollEnd::Finished => return self.shared.states.free(slot),
            PollEnd::Waiting(waits) => Heading::waiting(waits.main()),
            PollEnd::Queued => Heading::QUEUED,
        };
        self.shared.states.suspend(slot, running, State::new(next, now));
    }

    /// The name comes in the first poll, so the task and its time in the queue change rows.
    fn named(&mut self, task: Id, name: &str) {
        let Some(mut poll) = self.open.end(task) else { return };
        let row = self.row(poll.source, Some(name));
        let old = std::mem::replace(&mut poll.site, row);
        if let Some(slot) = poll.slot {
            self.shared.states.set_site(slot, row);
            self.at(old).tasks -= 1;
            self.at(old).spent[Heading::QUEUED.index()] -= u128::from(poll.queued);
            self.at(row).tasks += 1;
            self.at(row).spend(Heading::QUEUED, poll.queued);
        }
        self.open.start(task, poll);
    }
}
