//! Turning one shard's events into totals for each spawn site and label.

use std::fmt;
use std::mem::{replace, take};
use std::num::Wrapping;
use std::sync::{Arc, OnceLock};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use rt_core::driver::PollEnd;
use rt_task::{Id, Label, Priority, SpawnSite, TaskInfo};
use rustc_hash::FxHashMap;

use super::table::{Activity, FIRST_BUCKETS, TableSlot, TaskTable, TimedActivity};
use crate::clock::Ticks;
use crate::names;
use crate::session::{Cause, EventSink, OpenPolls};

/// Bounds the memory of a profile whose tasks each have a name of their own.
const MAX_NAMED_ROWS: usize = 256;
/// Bounds the memory of a profile whose labels are made from paths or the like.
const MAX_LABELLED_ROWS: usize = 1000;

/// A site's number, and that of a label or 0. It fits a task's slot.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct Row(pub(super) u32);

impl Row {
    /// This leaves room for 262,144 sites, whose histograms would take gigabytes.
    const LABEL_BITS: u32 = Label::OVERFLOW.number().ilog2() + 1;

    #[inline]
    pub(super) fn new(site: u32, label: Option<Label>) -> Self {
        Self(site << Self::LABEL_BITS | u32::from(label.map_or(0, Label::number)))
    }

    #[inline]
    pub(super) fn site(self) -> u32 {
        self.0 >> Self::LABEL_BITS
    }

    /// The row of the same site that has no label.
    #[inline]
    fn unlabelled(self) -> Self {
        Self::new(self.site(), None)
    }
}

/// Where tasks were spawned, and their priority.
pub(super) type SiteKey = (SpawnSite, Priority);

/// What identifies a row of the profile.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct RowKey {
    pub(super) file: &'static str,
    pub(super) line: u32,
    pub(super) name: Option<Arc<str>>,
    /// A site that is a function, and once the profile has stopped what that is called.
    pub(super) function: Option<(SpawnSite, String)>,
    pub(super) priority: Priority,
    pub(super) label: Option<&'static str>,
}

impl RowKey {
    /// With `group_by_name`, a title replaces the file and the line is 0, so that sites with the same
    /// title share one row.
    fn unnamed((site, priority): SiteKey) -> Self {
        let (function, site) = (site.function().map(|_| (site, String::new())), site.location());
        let (file, line) =
            names::title(site).map_or((site.file(), site.line()), |title| (title, 0));
        Self { file, line, name: None, function, priority, label: None }
    }
}

impl fmt::Display for RowKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { name: Some(name), .. } => write!(f, "{name:?}"),
            Self { function: Some((_, name)), .. } => f.write_str(name),
            Self { file: title, line: 0, .. } => f.write_str(title),
            Self { file, line, .. } => write!(f, "{file}:{line}"),
        }?;
        match self.priority {
            Priority::Normal => Ok(()),
            priority => write!(f, " ({priority})"),
        }?;
        self.label.iter().try_for_each(|label| write!(f, " {label:?}"))
    }
}

/// What a task was doing when the profile started, and its name.
pub(super) type InitialTask = (Activity, Option<Arc<str>>);

/// What a profile's shards have in common.
pub(super) struct SharedProfile {
    pub(super) states: TaskTable,
    /// The number of each site. A shard looks here once for each site that is new to it.
    pub(super) sites: Mutex<FxHashMap<RowKey, u32>>,
    /// The rows that have a label. A shard looks here once for each that is new to it.
    pub(super) labelled: Mutex<FxHashMap<Row, Label>>,
    /// When the profile started, and what the tasks were doing then.
    pub(super) initial: OnceLock<(Ticks, FxHashMap<Id, InitialTask>)>,
}

impl SharedProfile {
    pub(super) fn new() -> Self {
        let states = TaskTable::new(FIRST_BUCKETS);
        Self {
            states,
            sites: Mutex::default(),
            labelled: Mutex::default(),
            initial: OnceLock::new(),
        }
    }
}

/// The totals of one row.
#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    /// It wraps: one shard may count a task that another moves to a named row.
    pub(super) tasks: Wrapping<u64>,
    /// By [`Activity`]. A million tasks that wait for hours would overflow 64 bits.
    pub(super) spent: [u128; Activity::COUNT],
    pub(super) longest_poll: Ticks,
    pub(super) polls: Option<Histogram<u64>>,
}

impl Totals {
    #[inline]
    pub(super) fn add_time(&mut self, activity: Activity, ticks: Ticks) {
        self.spent[activity.index()] += u128::from(ticks);
    }

    #[inline]
    pub(super) fn add_poll(&mut self, ticks: Ticks) {
        self.add_time(Activity::RUNNING, ticks);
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
    running: TimedActivity,
    /// The time in a queue that led up to it.
    queued: Ticks,
    source: SiteKey,
    slot: Option<TableSlot>,
    /// The row that it is running in, and since when.
    row: Row,
    since: Ticks,
    /// Its time in each row, up to the last time that it set its label.
    row_times: RowTimes,
}

type RowTimes = Vec<(Row, Ticks)>;

fn add_row_time(row_times: &mut RowTimes, row: Row, ticks: Ticks) {
    match row_times.iter_mut().find(|(other, _)| *other == row) {
        Some((_, time)) => *time += ticks,
        None => row_times.push((row, ticks)),
    }
}

/// One shard's part of a profile.
pub(super) struct ProfileSink {
    shared: Arc<SharedProfile>,
    numbers: FxHashMap<SiteKey, u32>,
    /// For each priority, the site numbers of the named rows, and whether their limit is reached.
    named: [(FxHashMap<Arc<str>, u32>, bool); Priority::ALL.len()],
    open: OpenPolls<OpenPoll>,
    /// The row that each site and label counts in: its own, if there was room for that.
    row_for: FxHashMap<Row, Row>,
    /// The totals of the rows with no label, by site number.
    totals: Vec<Totals>,
    labelled: FxHashMap<Row, Totals>,
    pub(super) dropped: u64,
}

impl ProfileSink {
    pub(super) fn new(shared: &Arc<SharedProfile>) -> Self {
        let (shared, numbers) = (Arc::clone(shared), FxHashMap::default());
        Self {
            shared,
            numbers,
            named: Default::default(),
            open: OpenPolls::new(),
            row_for: FxHashMap::default(),
            totals: Vec::new(),
            labelled: FxHashMap::default(),
            dropped: 0,
        }
    }

    #[inline]
    pub(super) fn number(&mut self, site: SiteKey) -> u32 {
        *self.numbers.entry(site).or_insert_with(|| {
            let mut sites = self.shared.sites.lock();
            let next = sites.len() as u32;
            *sites.entry(RowKey::unnamed(site)).or_insert(next)
        })
    }

    /// The site number of a task that may have a name.
    pub(super) fn site(&mut self, site: SiteKey, name: Option<&str>) -> u32 {
        let name = name.filter(|_| names::is_grouping());
        name.and_then(|name| self.named_site(site, name)).unwrap_or_else(|| self.number(site))
    }

    fn named_site(&mut self, (site, priority): SiteKey, name: &str) -> Option<u32> {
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
                let key = RowKey {
                    file: site.location().file(),
                    line: site.location().line(),
                    function: None,
                    name: Some(name.clone()),
                    priority,
                    label: None,
                };
                known.insert(name, *sites.entry(key).or_insert(next as u32));
            }
        }
        known.get(name).copied()
    }

    #[inline]
    pub(super) fn row(&mut self, site: u32, label: Option<Label>) -> Row {
        label.map_or(Row::new(site, None), |label| self.labelled_row(site, label))
    }

    fn labelled_row(&mut self, site: u32, label: Label) -> Row {
        let wanted = Row::new(site, Some(label));
        *self.row_for.entry(wanted).or_insert_with(|| {
            let mut rows = self.shared.labelled.lock();
            let has_room = rows.len() < MAX_LABELLED_ROWS || rows.contains_key(&wanted);
            let label = if has_room { label } else { Label::OVERFLOW };
            let row = Row::new(site, Some(label));
            rows.insert(row, label);
            row
        })
    }

    #[inline(never)]
    fn at_labelled(&mut self, row: Row) -> &mut Totals {
        self.labelled.entry(row).or_default()
    }

    #[inline(always)]
    pub(super) fn at(&mut self, row: Row) -> &mut Totals {
        if row != row.unlabelled() {
            return self.at_labelled(row);
        }
        let site = row.site() as usize;
        if site >= self.totals.len() {
            rt_task::cold_path();
            self.totals.resize_with(site + 1, Totals::default);
        }
        &mut self.totals[site]
    }

    /// Adds another shard's totals, and its polls that are still going on at `end`.
    pub(super) fn merge(&mut self, mut other: Self, end: Ticks) {
        while let Some(mut poll) = other.open.any().and_then(|task| other.open.end(task)) {
            self.add_poll(&mut poll, end);
        }
        let unlabelled = (0..).map(|site| Row::new(site, None)).zip(other.totals);
        unlabelled.chain(other.labelled).for_each(|(row, totals)| self.at(row).merge(&totals));
        self.dropped += other.dropped;
    }

    /// A poll counts once in each row that it ran in, with all of its time there.
    #[inline(always)]
    fn add_poll(&mut self, poll: &mut OpenPoll, end: Ticks) {
        if poll.row_times.is_empty() {
            return self.at(poll.row).add_poll(end.saturating_sub(poll.since));
        }
        self.add_row_times(take(&mut poll.row_times), poll.row, end.saturating_sub(poll.since));
    }

    #[inline(never)]
    fn add_row_times(&mut self, mut row_times: RowTimes, last: Row, ticks: Ticks) {
        add_row_time(&mut row_times, last, ticks);
        row_times.into_iter().for_each(|(row, ticks)| self.at(row).add_poll(ticks));
    }

    /// Counts a task in the row of its site and, if it has a label, in that of the label.
    #[inline]
    pub(super) fn add_task(&mut self, row: Row) {
        self.at(row.unlabelled()).tasks += 1;
        if row != row.unlabelled() {
            self.at(row).tasks += 1;
        }
    }

    /// Counts a task that has no slot, and gives it one.
    #[inline]
    fn track(&mut self, task: Id, row: Row, state: TimedActivity) -> Option<TableSlot> {
        let slot = self.shared.states.claim(task.as_u64(), row.0, state);
        match slot {
            Some(_) => self.add_task(row),
            None => self.dropped += 1,
        }
        slot
    }

    /// Moves a task on to `state`, and counts the time that it spent in the last. `ended` is the kind of
    /// the wait that this ends, if any. Returns its slot, its row, and that time if it was in a queue.
    #[inline(always)]
    fn advance(
        &mut self,
        now: Ticks,
        task: &TaskInfo,
        label: Option<Label>,
        state: TimedActivity,
        ended: Option<Activity>,
    ) -> (Option<TableSlot>, Row, Ticks) {
        let Some((slot, row, last)) = self.shared.states.advance(task.id.as_u64(), state) else {
            let (slot, row) = self.track_existing(now, task, label, state, ended);
            return (slot, row, 0);
        };
        // A poll is counted by its own shard.
        if last.activity() != Activity::RUNNING {
            self.at(Row(row)).add_time(ended.unwrap_or(last.activity()), last.age(now));
        }
        (Some(slot), Row(row), if last.activity() == Activity::QUEUED { last.age(now) } else { 0 })
    }

    /// For a task whose spawn was not seen. If it was waiting when the profile started, that wait ends here.
    #[cold]
    fn track_existing(
        &mut self,
        now: Ticks,
        task: &TaskInfo,
        label: Option<Label>,
        state: TimedActivity,
        ended: Option<Activity>,
    ) -> (Option<TableSlot>, Row) {
        let initial = self.shared.initial.get();
        let existing =
            initial.and_then(|(start, tasks)| Some((*start, tasks.get(&task.id)?.clone())));
        let site = self.site(
            (task.site, task.priority),
            existing.as_ref().and_then(|(_, (_, name))| name.as_deref()),
        );
        let row = self.row(site, label);
        let slot = self.track(task.id, row, state);
        if let Some((start, (activity, _))) = existing
            && slot.is_some()
            && activity != Activity::RUNNING
        {
            self.at(row).add_time(ended.unwrap_or(activity), now.saturating_sub(start));
        }
        (slot, row)
    }
}

impl EventSink for ProfileSink {
    fn queued(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>, cause: Cause) {
        let queued = TimedActivity::new(Activity::QUEUED, now);
        match cause {
            Cause::Spawn => {
                let site = self.number((task.site, task.priority));
                self.track(task.id, Row::new(site, None), queued);
            }
            Cause::Wake(wait) => {
                self.advance(now, &task, label, queued, Some(Activity::waiting(wait)));
            }
        }
    }

    fn poll_started(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>) {
        let (running, source) =
            (TimedActivity::new(Activity::RUNNING, now), (task.site, task.priority));
        let (slot, row, queued) = self.advance(now, &task, label, running, None);
        let poll =
            OpenPoll { running, queued, source, slot, row, since: now, row_times: Vec::new() };
        self.open.start(task.id, poll);
    }

    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd) {
        let Some(mut poll) = self.open.end(task) else { return };
        self.add_poll(&mut poll, now);
        let Some(slot) = poll.slot else { return };
        let next = match end {
            PollEnd::Finished => return self.shared.states.free(slot),
            // This is a guess, which the wake corrects unless the profile stops first.
            PollEnd::Waiting(waits) => Activity::waiting(waits.main()),
            PollEnd::Queued => Activity::QUEUED,
        };
        self.shared.states.suspend(slot, poll.running, TimedActivity::new(next, now));
    }

    /// The name comes in the first poll, ahead of any label, so the task and its time in the queue
    /// change rows.
    fn named(&mut self, task: Id, name: &str) {
        let Some(mut poll) = self.open.end(task) else { return };
        let row = Row::new(self.site(poll.source, Some(name)), None);
        let old = replace(&mut poll.row, row);
        if let Some(slot) = poll.slot {
            self.shared.states.set_row(slot, row.0);
            self.at(old).tasks -= 1;
            self.at(old).spent[Activity::QUEUED.index()] -= u128::from(poll.queued);
            self.at(row).tasks += 1;
            self.at(row).add_time(Activity::QUEUED, poll.queued);
        }
        self.open.start(task, poll);
    }

    fn labelled(&mut self, now: Ticks, task: Id, label: Option<Label>) -> bool {
        let Some(mut poll) = self.open.end(task) else { return false };
        add_row_time(
            &mut poll.row_times,
            poll.row,
            now.saturating_sub(replace(&mut poll.since, now)),
        );
        poll.row = self.row(poll.row.site(), label);
        if label.is_some() {
            self.at(poll.row).tasks += 1;
        }
        if let Some(slot) = poll.slot {
            self.shared.states.set_row(slot, poll.row.0);
        }
        self.open.start(task, poll);
        true
    }
}
