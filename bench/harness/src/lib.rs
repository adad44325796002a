//! The part of the benchmarks that knows no runtime: rows, meters, and the driver that runs the
//! two builds of the workloads in turn and judges their ratios.

mod compare;
mod options;
mod report;
mod row;
mod run;
mod sys;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

#[doc(hidden)]
pub use inventory;

use options::{Action, Options};
use report::Report;
pub use row::{Row, Subject};
pub use run::{Flavour, Run, compute, median, quantile};
pub use sys::{cpu_time, redirected, resident_bytes, signal_self};

/// A result whose error is shown to the user.
pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How long a run may outlast its measuring time before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(20);

/// The runtime that a program's workloads were built against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// Tokio, and with it the other peers.
    Peer,
    /// rt.
    Ours,
}

/// Does what the command line says with the rows of every [`subject!`].
///
/// A missed goal is a result. Only a bad command line or a failed run is a failure.
pub fn main(side: Side) -> ExitCode {
    match act(side) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn act(side: Side) -> Result<()> {
    let options = Options::parse(std::env::args_os().skip(1).collect())?;
    let all = row::all()?;
    let rows = options.select(&all)?;
    match options.action {
        Action::Help => print!("{}", options::HELP),
        Action::List => rows.iter().for_each(|row| println!("{}", row.name)),
        Action::Alone => {
            let (&[row], &[flavour]) = (&rows[..], &options.flavours[..]) else {
                return Err("--alone takes one row and one flavour, as in \
                            `--alone tasks/yield --flavours current`"
                    .into());
            };
            sys::die_after(PATIENCE + options.time * 2);
            println!("{}", row.cost(side, Run::new(flavour, options.seed, options.time)));
        }
        Action::Compare => compare_all(&options, &rows, &all)?,
    }
    Ok(())
}

fn compare_all(options: &Options, rows: &[&Row], all: &[Row]) -> Result<()> {
    let built = compare::rows_of(&options.ours)?;
    let mut report = Report::begin(options, rows.len());
    let mut failed = Vec::new();
    for row in rows {
        report.announce(row);
        let measure = || compare::measure(row, built.contains(&row.name), options);
        match (row.prepare)().and_then(|ready| ready.then(measure).transpose()) {
            Ok(Some(outcomes)) => report.add(row, outcomes),
            Ok(None) => report.skip(row),
            Err(error) => {
                eprintln!("{error}");
                failed.push(row.name.as_str());
            }
        }
    }
    report.end(all);
    if failed.is_empty() { Ok(()) } else { Err(format!("failed: {}", failed.join(", ")).into()) }
}
