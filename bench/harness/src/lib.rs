//! The part of the benchmarks that knows no runtime: rows, meters, and the driver that runs the
//! two builds of the workloads in turn and judges their ratios.

mod compare;
mod options;
mod programs;
mod row;
mod run;
mod sys;
mod table;

use std::process::ExitCode;
use std::time::Duration;

#[doc(hidden)]
pub use inventory;

use options::{Action, Options};
pub use programs::{BENCH, cost_of, is_installed, succeed};
pub use results::Result;
pub use row::{Row, Subject};
pub use run::{Flavour, Run, compute, median, quantile};
pub use sys::{
    cpu_time, redirected, resident_bytes, signal_self, sleep_precisely, thread_cpu_time, wake_ups,
};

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
    // A workload meets a closed pipe as any Rust program does.
    if !matches!(options.action, Action::Alone) {
        sys::die_on_closed_pipe();
    }
    match options.action {
        Action::Help => print!("{}", options::HELP),
        Action::List => rows.iter().for_each(|row| println!("{}", row.name)),
        Action::Alone => {
            let (&[row], Some(&[flavour])) = (&rows[..], options.flavours.as_deref()) else {
                return Err("--alone takes one row and one flavour, as in \
                            `--alone tasks/yield --flavours current`"
                    .into());
            };
            let time = options.time_of(row, flavour);
            sys::die_after(PATIENCE + time * 2);
            println!("{}", row.cost(side, Run::new(flavour, options.seed, time)));
        }
        Action::Compare => compare_all(&options, &rows, &all)?,
    }
    Ok(())
}

fn compare_all(options: &Options, rows: &[&Row], all: &[Row]) -> Result<()> {
    table::begin(&options.method());
    let (mut lines, mut failed) = (Vec::new(), Vec::new());
    for (place, row) in (1..).zip(rows) {
        let progress = format!("{place}/{}", rows.len());
        table::announce(&progress, row);
        let measure = || compare::measure(row, options);
        match (row.prepare)().and_then(|ready| ready.then(measure).transpose()) {
            Ok(Some(measured)) => {
                measured.iter().for_each(|line| table::print(&progress, line));
                lines.extend(measured);
            }
            Ok(None) => table::skip(&progress, row),
            Err(error) => {
                eprintln!("{error}");
                failed.push(row.name.as_str());
            }
        }
    }
    table::end(&lines, all);
    options.save.iter().try_for_each(|path| results::save(&lines, path))?;
    if failed.is_empty() { Ok(()) } else { Err(format!("failed: {}", failed.join(", ")).into()) }
}
