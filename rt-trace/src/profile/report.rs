//! A finished profile, and its table.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use rt_core::{Handle, Priority, Wait};

use super::table::Activity;
use super::totals::{RowKey, Totals};
use crate::clock::Period;
use crate::session::title;

/// Where the time of a runtime's tasks went, by spawn site and label. It prints as a table.
#[derive(Clone, Debug)]
pub struct Profile {
    title: String,
    duration: Duration,
    sites: Vec<Site>,
    dropped: u64,
}

impl Profile {
    pub(super) fn new(
        runtime: &Handle,
        period: Period,
        mut sites: Vec<Site>,
        dropped: u64,
    ) -> Self {
        sites.sort_by_key(|site| (Reverse(site.running()), site.key.clone()));
        Self { title: title(runtime), duration: period.length(), sites, dropped }
    }

    /// The rows, those that ran longest first.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// How long the profiler ran.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The spawns, wakes and polls whose task there was no room to follow. Such a task's polls are
    /// counted, but not its time in queues and waits.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}

/// The tasks that one line of source spawned with one priority, while they had one
/// [label](rt_core::set_label) or none. Times are real, and are summed over those tasks.
#[derive(Clone, Debug)]
pub struct Site {
    key: RowKey,
    totals: Totals,
    period: Period,
}

impl Site {
    pub(super) fn new(key: RowKey, totals: Totals, period: Period) -> Self {
        Self { key, totals, period }
    }

    /// The source file, or the title of unnamed tasks after [`group_by_name`](crate::group_by_name).
    pub fn file(&self) -> &'static str {
        self.key.file
    }

    /// The line in it, or 0 with a title.
    pub fn line(&self) -> u32 {
        self.key.line
    }

    /// The tasks' name, after [`group_by_name`](crate::group_by_name).
    pub fn name(&self) -> Option<&str> {
        self.key.name.as_deref()
    }

    /// The label. The row with none has the rest of the site's time.
    ///
    /// A profile has 1,000 rows for labels. Further ones count as `(too many labels)`.
    pub fn label(&self) -> Option<&'static str> {
        self.key.label
    }

    /// The tasks' priority.
    pub fn priority(&self) -> Priority {
        self.key.priority
    }

    /// How many tasks the site had or, in a row with a label, how many times a task set that or had it
    /// when the profile started.
    pub fn tasks(&self) -> u64 {
        self.totals.tasks.0
    }

    /// How often they were polled. A poll that changes its label counts once in each row, with its time there.
    pub fn polls(&self) -> u64 {
        self.totals.polls.as_ref().map_or(0, |polls| polls.len())
    }

    /// The time from a spawn or a wake to the next poll.
    pub fn queued(&self) -> Duration {
        self.spent(Activity::QUEUED)
    }

    /// The time inside polls, whether computing or blocked. It includes `block_in_place`.
    pub fn running(&self) -> Duration {
        self.spent(Activity::RUNNING)
    }

    /// The time from a poll to the next wake, where a primitive of this kind made that wake.
    ///
    /// A timeout or a cancellation token that ends the only other wait counts as that wait. The kind of
    /// one that was aborted, or had not ended when the profile stopped, is a guess if there were several.
    pub fn waiting(&self, wait: Wait) -> Duration {
        self.spent(Activity::waiting(wait))
    }

    /// The time, to 1%, within which this fraction of the polls ended: 0.99 gives p99.
    pub fn poll_quantile(&self, fraction: f64) -> Duration {
        let ticks = self.totals.polls.as_ref().map_or(0, |polls| polls.value_at_quantile(fraction));
        self.period.duration(ticks.min(self.totals.longest_poll))
    }

    /// The time of the longest poll.
    pub fn longest_poll(&self) -> Duration {
        self.period.duration(self.totals.longest_poll)
    }

    fn spent(&self, activity: Activity) -> Duration {
        self.period.duration(self.totals.spent[activity.index()])
    }

    fn cells(&self) -> Vec<String> {
        let polls = [self.poll_quantile(0.5), self.poll_quantile(0.99), self.longest_poll()];
        let times = [self.queued(), self.running()].into_iter();
        let times = times.chain(WAITS.map(|wait| self.waiting(wait))).chain(polls);
        let counts = [self.key.to_string(), self.tasks().to_string(), self.polls().to_string()];
        counts.into_iter().chain(times.map(brief)).collect()
    }
}

/// In the order of the table's columns.
const WAITS: [Wait; Wait::ALL.len()] =
    [Wait::Io, Wait::Lock, Wait::Channel, Wait::Timer, Wait::Blocking, Wait::Join, Wait::Other];

/// A label that takes more columns than this shifts its own row, and does not widen the table.
const LABEL_WIDTH: usize = 48;

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rt: profile of {} over {}", self.title, brief(self.duration))?;
        let headings =
            ["site", "tasks", "polls", "queued", "running"].map(String::from).into_iter();
        let headings = headings.chain(WAITS.map(|wait| wait.to_string()));
        let mut rows = vec![headings.chain(["p50", "p99", "longest"].map(String::from)).collect()];
        rows.extend(self.sites.iter().map(Site::cells));

        let width = |column: usize| rows.iter().map(|row| columns(&row[column])).max();
        let mut widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
        let unlabelled = self.sites.iter().map(|site| RowKey { label: None, ..site.key.clone() });
        let site_width = unlabelled.map(|key| columns(&key.to_string())).max().unwrap_or(0);
        widths[0] = widths[0].min(site_width + LABEL_WIDTH);
        for row in &rows {
            write!(f, "\n{}{:2$}", row[0], "", widths[0].saturating_sub(columns(&row[0])))?;
            let mut cells = row.iter().zip(&widths).skip(1);
            cells.try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
        }
        match self.dropped {
            0 => Ok(()),
            count => write!(f, "\ndropped {count} events: too many tasks were alive to follow all"),
        }
    }
}

/// About how wide a terminal shows `text`, in which control and combining characters are escaped. The main
/// blocks of Chinese, Japanese, Korean and emoji take two columns.
fn columns(text: &str) -> usize {
    let is_wide = |it: char| matches!(u32::from(it), 0x2e80..=0xa4cf | 0xac00..=0xd7a3 | 0xff01..=0xff60 | 0x1f300..=0x3fffd);
    text.chars().map(|it| 1 + usize::from(is_wide(it))).sum()
}

/// Three digits and a unit, or a dash for no time at all.
fn brief(time: Duration) -> String {
    let digits = time.as_nanos().checked_ilog10();
    match digits {
        None => "-".to_owned(),
        Some(..3 | 11..) => format!("{time:.0?}"),
        Some(digits) => format!("{time:.*?}", 2 - digits as usize % 3),
    }
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_digits() {
        let nanos = [0, 7, 999, 1_234, 12_340_000, 123_400_000, 1_234_000_000, 86_400_000_000_000];
        let expected = ["-", "7ns", "999ns", "1.23µs", "12.3ms", "123ms", "1.23s", "86400s"];
        assert_eq!(nanos.map(|nanos| brief(Duration::from_nanos(nanos))), expected);
    }

    #[test]
    fn the_table_says_when_events_were_dropped() {
        let table = |dropped| {
            let (title, sites) = (String::new(), Vec::new());
            Profile { title, duration: Duration::ZERO, sites, dropped }.to_string()
        };
        assert!(table(3).contains("dropped 3 events") && !table(0).contains("dropped"));
    }
}
