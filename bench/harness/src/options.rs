//! The command line.
#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Flavour, Result, Row};

pub(crate) const HELP: &str = "\
Usage: bench/run [OPTION]... [FILTER]...

A FILTER is a group's name, a row's name, or else any part of a name. Commas separate them too.

  --flavours LIST  of `current`, `cores` and numbers of workers [current,cores,8]
  --pairs N        runs of each side, for each row and flavour [5]
  --millis N       how long a run measures for [25]
  --seed N         draw each size from half to twice its usual value
  --no-extras      leave out the extra rows
  --peer PROGRAM   the build of the workloads to compare with [on-tokio]
  --ours PROGRAM   the build of the workloads to judge [on-rt]
  --list           print the rows' names
  --alone          run one row on one flavour in this process, and print its cost
";

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Help,
    List,
    Alone,
    Compare,
}

pub(crate) struct Options {
    pub action: Action,
    pub flavours: Vec<Flavour>,
    pub pairs: usize,
    pub time: Duration,
    pub seed: Option<u64>,
    pub peer: PathBuf,
    pub ours: PathBuf,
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
        let listed = arguments
            .opt_value_from_fn("--flavours", |list| list.split(',').map(str::parse).collect())?
            .unwrap_or_else(|| vec![Flavour::Current, Flavour::per_core(), Flavour::Workers(8)]);
        let program = std::env::current_exe()?;
        let beside = |name| program.with_file_name(name);
        let mut options = Self {
            action,
            flavours: distinct(listed),
            pairs: arguments.opt_value_from_str("--pairs")?.map_or(5, NonZero::get),
            time: Duration::from_millis(
                arguments.opt_value_from_str("--millis")?.map_or(25, NonZero::<u32>::get).into(),
            ),
            seed: arguments.opt_value_from_str("--seed")?,
            peer: arguments.opt_value_from_str("--peer")?.unwrap_or_else(|| beside("on-tokio")),
            ours: arguments.opt_value_from_str("--ours")?.unwrap_or_else(|| beside("on-rt")),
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

/// The items in their order, without repeats.
pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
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
