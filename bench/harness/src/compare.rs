//! Runs a row on both sides in turn, each run in a fresh process.
#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::options::{Options, distinct};
use crate::row::Goal;
use crate::{Flavour, Result, Row, Run, median};

/// What a row did on one flavour.
pub(crate) struct Outcome {
    pub flavour: Flavour,
    pub peer: Figures,
    /// Our figures and the ratio, unless our build lacks the row.
    pub ours: Option<(Figures, Ratio)>,
}

pub(crate) struct Figures {
    pub cost: f64,
    /// The speed of two workers over that of one.
    pub speed_up: Option<f64>,
}

/// The ratios of runs that were made side by side.
pub(crate) struct Ratio {
    pub median: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Ratio {
    fn of(above: &[f64], below: &[f64]) -> Self {
        let ratios = || above.iter().zip(below).map(|(above, below)| above / below);
        Self {
            median: median(ratios()),
            least: ratios().fold(f64::INFINITY, f64::min),
            greatest: ratios().fold(0.0, f64::max),
        }
    }
}

/// The names of the rows that `program` was built with.
pub(crate) fn rows_of(program: &Path) -> Result<Vec<String>> {
    Ok(output(Command::new(program).arg("--list"))?.lines().map(str::to_owned).collect())
}

/// Measures `row` on each of its flavours: on the peer, and on our side if it is `built` there.
pub(crate) fn measure(row: &Row, built: bool, options: &Options) -> Result<Vec<Outcome>> {
    const PEER: usize = 0;
    const OURS: usize = 1;
    let peer = match row.goal {
        Goal::Excess(baseline, _) | Goal::Multiple(baseline, _) => (&options.ours, baseline),
        _ => (&options.peer, &*row.name),
    };
    let contestants = [peer, (&options.ours, &row.name)];
    let sides: &[_] = if built { &[PEER, OURS] } else { &[PEER] };
    let shown: Vec<_> = options.flavours.iter().copied().filter(|f| (row.runs_on)(*f)).collect();
    let with_speed_up = |flavour| row.shows_speed_up && flavour == Flavour::per_core();
    let (one, two) = (Flavour::Workers(1), Flavour::Workers(2));

    let needed =
        shown.iter().flat_map(|&f| if with_speed_up(f) { vec![one, two, f] } else { vec![f] });
    let mut turns: Vec<_> = distinct(needed)
        .into_iter()
        .flat_map(|f| sides.iter().map(move |&side| (side, f)))
        .collect();
    let mut costs = HashMap::<_, Vec<f64>>::new();
    for _ in 0..options.pairs {
        for &(side, flavour) in &turns {
            let (program, name) = contestants[side];
            let cost = Run::new(flavour, options.seed, options.time).alone(program, name)?;
            costs.entry((side, flavour)).or_default().push(cost);
        }
        // Neither side always goes first.
        turns.reverse();
    }

    let ratio = |above, below| Ratio::of(&costs[&above], &costs[&below]);
    let figures = |side, flavour| Figures {
        cost: median(costs[&(side, flavour)].iter().copied()),
        speed_up: with_speed_up(flavour).then(|| ratio((side, one), (side, two)).median),
    };
    let outcome = |flavour| Outcome {
        flavour,
        peer: figures(PEER, flavour),
        ours: built.then(|| (figures(OURS, flavour), ratio((PEER, flavour), (OURS, flavour)))),
    };
    Ok(shown.iter().copied().map(outcome).collect())
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let problem = match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => return Ok(String::from_utf8(output.stdout)?),
        Ok(output) if output.status.signal() == Some(libc::SIGALRM) => "it hung".to_owned(),
        Ok(output) => output.status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(format!("{command:?} failed: {problem}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_the_median_of_pairs_and_not_a_ratio_of_medians() {
        let ratio = Ratio::of(&[10.0, 20.0, 90.0], &[5.0, 1.0, 30.0]);
        assert_eq!((ratio.least, ratio.median, ratio.greatest), (2.0, 3.0, 20.0));
    }
}
