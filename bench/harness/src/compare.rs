//! Runs a row on both sides in turn, each run in a fresh process, and judges it.
#![forbid(unsafe_code)]

use std::collections::HashMap;

use results::{Line, Unit, distinct, times};

use crate::options::Options;
use crate::row::Goal;
use crate::{Flavour, Result, Row, Run, median, quantile};

/// Measures `row` on each of its flavours.
pub(crate) fn measure(row: &Row, options: &Options) -> Result<Vec<Line>> {
    const PEER: usize = 0;
    const OURS: usize = 1;
    let peer = match row.goal {
        Goal::Excess(baseline, _) | Goal::Multiple(baseline, _) => (&options.ours, baseline),
        _ => (&options.peer, &*row.name),
    };
    let contestants = [peer, (&options.ours, &row.name)];
    let shown = options.flavours_of(row);
    let with_speed_up = |flavour| row.shows_speed_up && flavour == Flavour::per_core();
    let (one, two) = (Flavour::Workers(1), Flavour::Workers(2));

    // Each turn has the length of its runs, which is the same for any two that are compared.
    let mut turns = Vec::new();
    for &flavour in &shown {
        let time = options.time_of(row, flavour);
        if with_speed_up(flavour) {
            turns.extend([one, two].map(|flavour| (OURS, flavour, time)));
        }
        turns.extend([PEER, OURS].map(|side| (side, flavour, time)));
    }
    let mut turns = distinct(turns);
    let mut costs = HashMap::<_, Vec<f64>>::new();
    for _ in 0..options.pairs {
        for &(side, flavour, time) in &turns {
            let (program, name) = contestants[side];
            let cost = Run::new(flavour, options.seed, time).alone(program, name)?;
            if cost == 0.0 && row.unit != Unit::Count {
                return Err(format!("{name} cost nothing in {}", program.display()).into());
            }
            costs.entry((side, flavour, time)).or_default().push(cost);
        }
        // Neither side always goes first.
        turns.reverse();
    }

    let line = |flavour: Flavour| {
        let time = options.time_of(row, flavour);
        let of = |side, flavour| &costs[&(side, flavour, time)];
        let (peer, ours) = (of(PEER, flavour), of(OURS, flavour));
        let [least, ratio, greatest] = ratios(row.unit, peer, ours);
        let speed_up = || ratios(row.unit, of(OURS, one), of(OURS, two))[1];
        let line = Line {
            row: row.name.clone(),
            extra: row.extra,
            workers: flavour.workers(),
            unit: row.unit,
            peer: median(peer.iter().copied()),
            ours: median(ours.iter().copied()),
            ratio,
            least,
            greatest,
            tie: (least..=greatest).contains(&1.0),
            speed_up: with_speed_up(flavour).then(speed_up),
            millis: Some(time.as_millis() as u64),
            method: options.method(),
            ..Line::default()
        };
        if row.is_judged_on(flavour) { judge(row, line) } else { line }
    };
    Ok(shown.iter().copied().map(line).collect())
}

/// The least, the median and the greatest ratio of runs that were made side by side.
fn ratios(unit: Unit, above: &[f64], below: &[f64]) -> [f64; 3] {
    let ratios = || above.iter().zip(below).map(|(&a, &b)| unit.ratio(a, b));
    [0.0, 0.5, 1.0].map(|share| quantile(ratios(), share))
}

fn judge(row: &Row, line: Line) -> Line {
    let (mut goals, mut met) = match row.goal {
        Goal::Ratio(least) => (format!("≥ {}", times(least)), line.ratio >= least),
        Goal::Cost(most) => (format!("≤ {}", row.unit.show(most)), line.ours <= most),
        Goal::Excess(baseline, most) => {
            (format!("≤ our {baseline} + {}", row.unit.show(most)), line.ours <= line.peer + most)
        }
        Goal::Multiple(baseline, most) => {
            (format!("≤ {most}x our {baseline}"), line.ratio.recip() <= most)
        }
    };
    if let Some((speed_up, least)) = line.speed_up.zip(row.least_speed_up) {
        goals += &format!(", speed-up ≥ {}", times(least));
        met &= speed_up >= least;
    }
    Line { goals, missed: !met, ..line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_the_median_of_pairs_and_not_a_ratio_of_medians() {
        assert_eq!(
            ratios(Unit::Nanoseconds, &[10.0, 20.0, 90.0], &[5.0, 1.0, 30.0]),
            [2.0, 3.0, 20.0]
        );
    }

    #[test]
    fn a_row_is_judged_by_its_own_goals() {
        let row = |name| Row::new(name, |_| 1.0);
        let met = |row: Row, peer: f64| {
            let (ours, speed_up) = (100.0, Some(1.5));
            !judge(&row, Line { peer, ours, ratio: peer / ours, speed_up, ..Line::default() })
                .missed
        };
        assert!(!met(row("tasks/a"), 250.0) && met(row("sync/a"), 250.0));
        assert!(met(row("tasks/a").extra(), 100.0) && !met(row("tasks/a").extra(), 99.0));
        assert!(met(row("a").at_most(100.0), 1.0) && !met(row("a").at_most(99.0), 150.0));
        let (adds, doubles) =
            (|| row("a").adds_at_most("b", 20.0), || row("a").multiplies_at_most("b", 2.0));
        assert!(met(adds(), 80.0) && !met(adds(), 79.0));
        assert!(met(doubles(), 50.0) && !met(doubles(), 49.0));
        assert!(met(row("a").speed_up(Some(1.5)), 100.0));
        assert!(!met(row("a").speed_up(Some(1.8)), 100.0));
    }
}
