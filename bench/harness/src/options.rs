//! The command line.
#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use results::{Group, distinct};

use crate::{Flavour, Result, Row};

pub(crate) const HELP: &str = "\
Usage: bench/run                          run every row, and write the results into the docs
       bench/run [OPTION]... [FILTER]...  only print the results
       bench/run --merge FILTER...        run these rows again, and write them over the published ones
       bench/run --redraw                 write the docs again from docs/performance.csv

A FILTER is a group's name, a row's name, or else any part of a name. Commas separate them too.

  --flavours LIST  of `current`, `cores` and numbers of workers [those that the row has goals on;
                   also 8 and 64 for the rows that count in a mean]
  --pairs N        runs of each side, for each row and flavour [3]
  --millis N       how long a run measures for [300 where the row has a goal; 20 where it must
                   only not lose]
  --seed N         draw each size from half to twice its usual value
  --no-extras      leave out the extra rows
  --peer PROGRAM   the build of the workloads to compare with [on-tokio]
  --ours PROGRAM   the build of the workloads to judge [on-rt]
  --save FILE      also write the results as CSV
  --list           print the rows' names
  --alone          run one row on one flavour in this process, and print its cost
";

/// Long enough for a scheduler that adapts to have settled.
const LONG_RUN: Duration = Duration::from_millis(300);
/// Short enough for hundreds of rows to take a few minutes.
const SHORT_RUN: Duration = Duration::from_millis(20);
/// More workers than cores, to show whether a row collapses there.
const OVERSUBSCRIBED: [Flavour; 2] = [Flavour::Workers(8), Flavour::Workers(64)];

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Help,
    List,
    Alone,
    Compare,
}

pub(crate) struct Options {
    pub action: Action,
    /// The flavours for every row, if the command line gave them.
    pub flavours: Option<Vec<Flavour>>,
    pub pairs: usize,
    pub seed: Option<u64>,
    pub peer: PathBuf,
    pub ours: PathBuf,
    pub save: Option<PathBuf>,
    /// Whether the programs are the usual two.
    usual_programs: bool,
    /// The length of every run, if the command line gave it.
    time: Option<Duration>,
    extras: bool,
    filters: Vec<String>,
}

impl Options {
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut arguments = pico_args::Arguments::from_vec(arguments);
        let action =
            [("--help", Action::Help), ("--list", Action::List), ("--alone", Action::Alone)]
                .into_iter()
                .find(|(flag, _)| arguments.contains(*flag))
                .map_or(Action::Compare, |(_, action)| action);
        let listed: Option<Vec<_>> = arguments
            .opt_value_from_fn("--flavours", |list| list.split(',').map(str::parse).collect())?;
        let millis: Option<NonZero<u32>> = arguments.opt_value_from_str("--millis")?;
        let peer = arguments.opt_value_from_str("--peer")?;
        let ours = arguments.opt_value_from_str("--ours")?;
        let program = std::env::current_exe()?;
        let beside = |name| program.with_file_name(name);
        let mut options = Self {
            action,
            flavours: listed.map(distinct),
            pairs: arguments.opt_value_from_str("--pairs")?.map_or(3, NonZero::get),
            time: millis.map(|millis| Duration::from_millis(millis.get().into())),
            seed: arguments.opt_value_from_str("--seed")?,
            save: arguments.opt_value_from_str("--save")?,
            usual_programs: peer.is_none() && ours.is_none(),
            peer: peer.unwrap_or_else(|| beside("on-tokio")),
            ours: ours.unwrap_or_else(|| beside("on-rt")),
            extras: !arguments.contains("--no-extras"),
            filters: Vec::new(),
        };
        for word in arguments.finish() {
            let word = word.to_string_lossy();
            if word.starts_with('-') {
                return Err(format!("unexpected option {word}; see --help").into());
            }
            options.filters.extend(word.split(',').filter(|f| !f.is_empty()).map(str::to_owned));
        }
        Ok(options)
    }

    /// The flavours to run `row` on.
    pub fn flavours_of(&self, row: &Row) -> Vec<Flavour> {
        let flavours = self.flavours.clone().unwrap_or_else(|| {
            let has_mean = Group::named(row.group()).is_some_and(|group| group.mean.is_some());
            let mut flavours = row.judged_flavours();
            if has_mean && !row.extra && row.own_flavours.is_none() {
                flavours.extend(OVERSUBSCRIBED);
            }
            flavours
        });
        distinct(flavours.into_iter().filter(|&flavour| (row.runs_on)(flavour)))
    }

    /// How long a run of `row` measures for.
    pub fn time_of(&self, row: &Row, flavour: Flavour) -> Duration {
        self.time.unwrap_or(if row.is_long_on(flavour) { LONG_RUN } else { SHORT_RUN })
    }

    /// Everything that makes figures unlike those of another run.
    pub fn method(&self) -> String {
        let sizes = self.seed.map_or("the usual sizes".into(), |seed| format!("seed {seed}"));
        let mut method = format!("medians of {} pairs of runs, with {sizes}", self.pairs);
        if !self.usual_programs {
            method += &format!(", of {} and {}", self.peer.display(), self.ours.display());
        }
        if let Some(time) = self.time {
            method += &format!(", each of {} ms", time.as_millis());
        }
        method
    }

    /// The rows that the command line asks for.
    pub fn select<'a>(&self, all: &'a [Row]) -> Result<Vec<&'a Row>> {
        let mut chosen = vec![self.filters.is_empty(); all.len()];
        for filter in &self.filters {
            let named = |row: &Row| row.name == *filter || row.group() == filter;
            let exact = all.iter().any(named);
            let matches = |row: &Row| if exact { named(row) } else { row.name.contains(filter) };
            if !all.iter().any(matches) {
                return Err(format!("no row matches `{filter}`; see --list").into());
            }
            chosen.iter_mut().zip(all).for_each(|(chosen, row)| *chosen |= matches(row));
        }
        let wanted =
            |(row, chosen): (&'a Row, bool)| (chosen && (self.extras || !row.extra)).then_some(row);
        Ok(all.iter().zip(chosen).filter_map(wanted).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(line: &str) -> Result<Vec<String>> {
        let row = |name| Row::new(name, |_| 1.0);
        let all = [row("tasks/one_at_a_time"), row("time/reset"), row("time/reset_far").extra()];
        let options = Options::parse(line.split(' ').map(Into::into).collect())?;
        Ok(options.select(&all)?.iter().map(|row| row.name.clone()).collect())
    }

    #[test]
    fn a_whole_name_selects_only_what_it_names() {
        assert_eq!(select("time").unwrap(), ["time/reset", "time/reset_far"]);
        assert_eq!(select("time/reset").unwrap(), ["time/reset"]);
        assert_eq!(select("far,one").unwrap(), ["tasks/one_at_a_time", "time/reset_far"]);
        assert_eq!(select("--no-extras time").unwrap(), ["time/reset"]);
        assert_eq!(select("").unwrap().len(), 3);
    }

    #[test]
    fn the_rows_of_a_mean_also_run_on_64_workers_unless_the_flavours_are_given() {
        let crowded = |arguments: &[&str], row: Row| {
            let options = Options::parse(arguments.iter().map(Into::into).collect()).unwrap();
            options.flavours_of(&row).contains(&Flavour::Workers(64))
        };
        let row = || Row::new("tasks/a", |_| 1.0);
        assert!(crowded(&[], row()) && !crowded(&["--flavours", "2"], row()));
        assert_eq!(crowded(&[], row().extra()), Flavour::per_core() == Flavour::Workers(64));
    }

    #[test]
    fn a_row_with_flavours_of_its_own_is_run_and_judged_on_those_alone() {
        const OWN: &[Flavour] = &[Flavour::Workers(3), Flavour::Workers(16)];
        let row = Row::new("many/a", |_| 1.0).on(OWN);
        assert_eq!(Options::parse(Vec::new()).unwrap().flavours_of(&row), OWN);
        assert!(row.is_judged_on(OWN[1]) && !row.is_judged_on(Flavour::Current));
    }

    #[test]
    fn runs_that_count_towards_a_goal_are_long_unless_a_length_is_given() {
        let time = |arguments: &[&str], row: Row, flavour| {
            let options = Options::parse(arguments.iter().map(Into::into).collect()).unwrap();
            options.time_of(&row, flavour).as_millis()
        };
        let row = |name| Row::new(name, |_| 1.0);
        assert_eq!(time(&[], row("tasks/a"), Flavour::Current), 300);
        assert_eq!(time(&[], row("costs/a").long(), Flavour::Current), 300);
        assert_eq!(time(&[], row("http/a"), Flavour::Current), 300);
        assert_eq!(time(&[], row("smol/a").at_least(2.0), Flavour::Current), 300);
        assert_eq!(time(&[], row("http/a").extra().at_most(1.0), Flavour::Current), 300);
        assert_eq!(time(&[], row("smol/a"), Flavour::Current), 20);
        assert_eq!(time(&[], row("tasks/a").extra(), Flavour::Current), 20);
        assert_eq!(time(&[], row("tasks/a"), Flavour::Workers(9999)), 20);
        assert_eq!(time(&["--millis", "7"], row("tasks/a"), Flavour::Current), 7);
    }

    #[test]
    fn a_bad_command_line_is_named() {
        let cases = [
            ("time,nil", "nil"),
            ("--pair 3", "--pair"),
            ("--pairs 0", "0"),
            ("--flavours x", "x"),
        ];
        for (line, culprit) in cases {
            assert!(select(line).unwrap_err().to_string().contains(culprit), "{line}");
        }
    }
}
