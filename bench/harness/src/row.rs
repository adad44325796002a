//! Rows and their goals.
#![forbid(unsafe_code)]

use results::{GROUPS, Group, Unit};

use crate::{Flavour, Result, Run, Side};

/// What a row must achieve.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// The least that the peer's cost over ours may be.
    Ratio(f64),
    /// The most that our cost may be.
    Cost(f64),
    /// The most that our cost may exceed that of another row of ours, which stands for the peer.
    Excess(&'static str, f64),
    /// The most that our cost may be, as a multiple of that of another row of ours.
    Multiple(&'static str, f64),
}

type Workload = Box<dyn Fn(Run) -> f64>;

/// A workload and its goal.
pub struct Row {
    pub(crate) name: String,
    pub(crate) unit: Unit,
    pub(crate) goal: Goal,
    pub(crate) extra: bool,
    long: bool,
    pub(crate) own_flavours: Option<&'static [Flavour]>,
    pub(crate) shows_speed_up: bool,
    pub(crate) least_speed_up: Option<f64>,
    pub(crate) runs_on: fn(Flavour) -> bool,
    pub(crate) prepare: Box<dyn Fn() -> Result<bool>>,
    workload: Workload,
    peer: Option<Workload>,
}

impl Row {
    /// A row named `group/name`, which counts in its group's mean and has its worst-row goal.
    ///
    /// The workload returns its cost in nanoseconds per operation, and panics if its own result
    /// is wrong.
    pub fn new(name: impl Into<String>, workload: impl Fn(Run) -> f64 + 'static) -> Self {
        let row = Self {
            name: name.into(),
            unit: Unit::Nanoseconds,
            goal: Goal::Ratio(1.0),
            extra: false,
            long: false,
            own_flavours: None,
            shows_speed_up: false,
            least_speed_up: None,
            runs_on: |_| true,
            prepare: Box::new(|| Ok(true)),
            workload: Box::new(workload),
            peer: None,
        };
        match Group::named(row.group()) {
            Some(group) => row.at_least(group.worst),
            None => row,
        }
    }

    /// Leaves the row out of its group's mean, and asks only that it does not lose.
    pub fn extra(self) -> Self {
        Self { extra: true, long: false, goal: Goal::Ratio(1.0), ..self }
    }

    /// Gives the row long runs, as a goal of its own or of its group does.
    pub fn long(self) -> Self {
        Self { long: true, ..self }
    }

    /// Runs and judges the row on these flavours, in place of the usual ones.
    pub fn on(self, flavours: &'static [Flavour]) -> Self {
        Self { own_flavours: Some(flavours), ..self }
    }

    /// Makes the goal a least ratio of the peer's cost over ours.
    pub fn at_least(self, ratio: f64) -> Self {
        Self { goal: Goal::Ratio(ratio), ..self }.long()
    }

    /// Makes the goal a greatest cost of ours, whatever the peer's is.
    pub fn at_most(self, cost: f64) -> Self {
        Self { goal: Goal::Cost(cost), ..self }.long()
    }

    /// Compares with our own row named `baseline`, to whose cost this one may add `cost`.
    pub fn adds_at_most(self, baseline: &'static str, cost: f64) -> Self {
        Self { goal: Goal::Excess(baseline, cost), ..self }.long()
    }

    /// Compares with our own row named `baseline`, whose cost this one may multiply by `factor`.
    pub fn multiplies_at_most(self, baseline: &'static str, factor: f64) -> Self {
        Self { goal: Goal::Multiple(baseline, factor), ..self }.long()
    }

    /// Calls `prepare` once before the row is compared, and skips the row if that gives false.
    pub fn after(self, prepare: impl Fn() -> Result<bool> + 'static) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    /// Says that the workload returns bytes.
    pub fn in_bytes(self) -> Self {
        Self { unit: Unit::Bytes, ..self }
    }

    /// Says that the workload returns a count, such as of steps or wake-ups, which may be zero.
    pub fn in_counts(self) -> Self {
        Self { unit: Unit::Count, ..self }
    }

    /// Also measures the speed of two workers over that of one, which must be `least` if given.
    pub fn speed_up(self, least: Option<f64>) -> Self {
        Self { shows_speed_up: true, least_speed_up: least, ..self }.long()
    }

    /// Runs the row only on the flavours that `runs_on` accepts.
    pub fn only(self, runs_on: fn(Flavour) -> bool) -> Self {
        Self { runs_on, ..self }
    }

    /// Gives the peer's side a workload of its own, for a peer that lacks Tokio's API.
    pub fn versus(self, peer: impl Fn(Run) -> f64 + 'static) -> Self {
        Self { peer: Some(Box::new(peer)), ..self }
    }

    pub(crate) fn group(&self) -> &str {
        results::group_of(&self.name)
    }

    /// The flavours that the row's goals apply to.
    pub(crate) fn judged_flavours(&self) -> Vec<Flavour> {
        let usual = [Flavour::Current, Flavour::per_core()];
        let flavours = self.own_flavours.unwrap_or(&usual).iter().copied();
        flavours.filter(|&flavour| (self.runs_on)(flavour)).collect()
    }

    pub(crate) fn is_judged_on(&self, flavour: Flavour) -> bool {
        self.judged_flavours().contains(&flavour)
    }

    pub(crate) fn is_long_on(&self, flavour: Flavour) -> bool {
        self.long && self.is_judged_on(flavour)
    }

    pub(crate) fn cost(&self, side: Side, run: Run) -> f64 {
        match (side, &self.peer) {
            (Side::Peer, Some(peer)) => peer(run),
            _ => (self.workload)(run),
        }
    }
}

/// One file's rows, as [`subject!`](crate::subject) registers them.
#[doc(hidden)]
pub struct Subject {
    pub file: &'static str,
    pub rows: fn() -> Vec<Row>,
}

inventory::collect!(Subject);

/// Adds to the benchmarks the rows that a `fn() -> Vec<Row>` returns.
#[macro_export]
macro_rules! subject {
    ($rows:expr) => {
        $crate::inventory::submit!($crate::Subject { file: file!(), rows: $rows });
    };
}

/// Every subject's rows, by group, with a group's extra rows last.
pub(crate) fn all() -> Result<Vec<Row>> {
    let mut subjects: Vec<_> = inventory::iter::<Subject>().collect();
    subjects.sort_by_key(|subject| subject.file);
    let mut rows: Vec<_> = subjects.iter().flat_map(|subject| (subject.rows)()).collect();
    rows.sort_by_cached_key(|row| {
        let rank = GROUPS.iter().take_while(|group| group.name != row.group()).count();
        (rank, row.group().to_owned(), row.extra)
    });
    let mut names = std::collections::HashSet::new();
    if let Some(row) = rows.iter().find(|row| !names.insert(&row.name)) {
        return Err(format!("two rows are named {}", row.name).into());
    }
    Ok(rows)
}
