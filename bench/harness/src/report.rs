//! The table, printed as its rows are measured, and the verdict on each goal.
#![forbid(unsafe_code)]

use std::fmt;
use std::io::IsTerminal;

use crate::compare::Outcome;
use crate::options::{Options, distinct};
use crate::row::{self, Goal, Unit};
use crate::{Flavour, Row};

/// A goal, and whether it was met.
struct Verdict {
    goal: String,
    met: bool,
}

impl Verdict {
    fn at_least(what: &str, figure: f64, least: f64) -> Self {
        Self { goal: format!("{what}≥ {least:.2}x"), met: figure >= least }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.goal, if self.met { "met" } else { "MISSED" })
    }
}

pub(crate) struct Report<'a> {
    rows: usize,
    begun: usize,
    lines: Vec<(&'a Row, Outcome)>,
}

impl<'a> Report<'a> {
    pub fn begin(options: &Options, rows: usize) -> Self {
        let sizes = options.seed.map_or("usual sizes".to_owned(), |seed| format!("seed {seed}"));
        println!(
            "Medians of {} pairs, {sizes}. A ratio is the peer's cost over ours. + marks an extra row.\n",
            options.pairs
        );
        print_columns(["", "row", "workers", "peer", "ours", "ratio", "range", "goal"]);
        Self { rows, begun: 0, lines: Vec::new() }
    }

    /// Says what is being measured, on a line that the next one overwrites.
    pub fn announce(&mut self, row: &Row) {
        self.begun += 1;
        if std::io::stderr().is_terminal() && std::io::stdout().is_terminal() {
            eprint!("{:>7} {}\r", self.progress(), row.name);
        }
    }

    fn progress(&self) -> String {
        format!("{}/{}", self.begun, self.rows)
    }

    pub fn add(&mut self, row: &'a Row, outcomes: Vec<Outcome>) {
        for outcome in outcomes {
            print_line(&self.progress(), row, &outcome);
            self.lines.push((row, outcome));
        }
    }

    pub fn skip(&self, row: &Row) {
        print_columns([&self.progress(), &row.name, "", "absent", "", "", "", "skipped"]);
    }

    /// Prints each group's goals, every line that missed its own, and the count.
    pub fn end(self, all: &[Row]) {
        println!();
        let mut judged = Vec::new();
        let groups = self.lines.iter().map(|(row, outcome)| (row.group(), outcome.flavour));
        for (group, flavour) in distinct(groups) {
            if let Some((summary, mean)) = self.summarise(group, flavour, all) {
                println!("{group:<9} {flavour:>7}  {summary}");
                judged.extend(mean);
            }
        }
        let missed =
            |(row, outcome): &&(&Row, Outcome)| verdicts(row, outcome).iter().any(|v| !v.met);
        for (i, (row, outcome)) in self.lines.iter().filter(missed).enumerate() {
            if i == 0 {
                println!("\nRows that missed a goal:");
            }
            print_line("", row, outcome);
        }
        judged.extend(self.lines.iter().flat_map(|(row, outcome)| verdicts(row, outcome)));
        let met = judged.iter().filter(|verdict| verdict.met).count();
        println!("\nGoals: {met} met, {} missed.", judged.len() - met);
        let absent = self.lines.iter().filter(|(_, outcome)| outcome.ours.is_none()).count();
        if absent > 0 {
            println!("{absent} lines are not judged, since our build lacks their rows.");
        }
    }

    /// A group's mean and worst row, and the verdict on the mean if all of its rows were measured.
    fn summarise(
        &self,
        name: &str,
        flavour: Flavour,
        all: &[Row],
    ) -> Option<(String, Option<Verdict>)> {
        let group = row::group(name)?;
        let counts = |row: &Row| row.group() == name && !row.extra && (row.runs_on)(flavour);
        let ratios: Vec<_> = (self.lines.iter())
            .filter(|(row, outcome)| counts(row) && outcome.flavour == flavour)
            .filter_map(|(row, outcome)| Some((&row.name, outcome.ours.as_ref()?.1.median)))
            .collect();
        let (worst_row, worst) = ratios.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let mean = (ratios.iter().map(|(_, r)| r.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let rows = all.iter().filter(|row| counts(row)).count();
        let judge = |figure, least: Option<f64>| {
            let least = least.filter(|_| flavour.has_goals() && ratios.len() == rows)?;
            Some(Verdict::at_least("", figure, least))
        };
        let aside = |verdict: Option<Verdict>| verdict.map_or(String::new(), |v| format!(" ({v})"));
        let summary = format!(
            "{} of {rows} rows: geometric mean {mean:.2}x{}, worst {worst:.2}x{} in {worst_row}",
            ratios.len(),
            aside(judge(mean, group.mean)),
            aside(judge(*worst, Some(group.worst))),
        );
        Some((summary, judge(mean, group.mean)))
    }
}

fn verdicts(row: &Row, outcome: &Outcome) -> Vec<Verdict> {
    let Some((ours, ratio)) = outcome.ours.as_ref().filter(|_| outcome.flavour.has_goals()) else {
        return Vec::new();
    };
    let mut verdicts = vec![match row.goal {
        Goal::Ratio(least) => Verdict::at_least("", ratio.median, least),
        Goal::Cost(most) => {
            Verdict { goal: format!("≤ {}", quantity(most, row.unit)), met: ours.cost <= most }
        }
        Goal::Excess(baseline, most) => {
            let excess = ours.cost - outcome.peer.cost;
            let goal = format!("{excess:+.0} over our {baseline}, ≤ {}", quantity(most, row.unit));
            Verdict { goal, met: excess <= most }
        }
        Goal::Multiple(baseline, most) => {
            let factor = ratio.median.recip();
            Verdict {
                goal: format!("{factor:.2}x our {baseline}, ≤ {most}x"), met: factor <= most
            }
        }
    }];
    if let Some((speed_up, least)) = ours.speed_up.zip(row.least_speed_up) {
        verdicts.push(Verdict::at_least("speed-up ", speed_up, least));
    }
    verdicts
}

fn print_line(progress: &str, row: &Row, outcome: &Outcome) {
    let mut notes: Vec<_> = verdicts(row, outcome).iter().map(Verdict::to_string).collect();
    if let Some(peer) = outcome.peer.speed_up {
        let ours = outcome.ours.as_ref().and_then(|(ours, _)| ours.speed_up);
        let ours = ours.map_or(String::new(), |ours| format!(", ours {ours:.2}x"));
        notes.push(format!("two workers over one: peer {peer:.2}x{ours}"));
    }
    let [ours, ratio, range] = match &outcome.ours {
        Some((ours, ratio)) => [
            quantity(ours.cost, row.unit),
            format!("{}x", factor(ratio.median)),
            format!("{}-{}", factor(ratio.least), factor(ratio.greatest)),
        ],
        None => ["absent".to_owned(), String::new(), String::new()],
    };
    let name = format!("{}{}", row.name, if row.extra { " +" } else { "" });
    let (flavour, peer) = (outcome.flavour.to_string(), quantity(outcome.peer.cost, row.unit));
    print_columns([progress, &name, &flavour, &peer, &ours, &ratio, &range, &notes.join("; ")]);
}

fn print_columns([progress, name, flavour, peer, ours, ratio, range, notes]: [&str; 8]) {
    let line = format!(
        "{progress:>7} {name:<38} {flavour:>7} {peer:>9} {ours:>9} {ratio:>7} {range:>11}  {notes}"
    );
    println!("{}", line.trim_end());
}

fn factor(ratio: f64) -> String {
    format!("{ratio:.*}", if ratio < 100.0 { 2 } else { 0 })
}

fn quantity(cost: f64, unit: Unit) -> String {
    match (unit, cost) {
        (Unit::Bytes, _) => format!("{cost:.0} B"),
        (Unit::Nanoseconds, ..1e2) => format!("{cost:.1} ns"),
        (Unit::Nanoseconds, ..1e4) => format!("{cost:.0} ns"),
        (Unit::Nanoseconds, ..1e6) => format!("{:.1} µs", cost / 1e3),
        (Unit::Nanoseconds, _) => format!("{:.2} ms", cost / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::{Figures, Ratio};

    fn outcome(flavour: Flavour, peer: f64, ours: f64) -> Outcome {
        let figures = |cost| Figures { cost, speed_up: Some(1.5) };
        let ratio = Ratio { median: peer / ours, least: 0.0, greatest: 0.0 };
        Outcome { flavour, peer: figures(peer), ours: Some((figures(ours), ratio)) }
    }

    fn row(name: &str) -> Row {
        Row::new(name, |_| 1.0)
    }

    #[test]
    fn a_row_is_judged_by_its_own_goals_on_the_flavours_that_have_goals() {
        let met = |row: Row, flavour| -> Vec<_> {
            verdicts(&row, &outcome(flavour, 150.0, 100.0)).iter().map(|v| v.met).collect()
        };
        let current = Flavour::Current;
        assert_eq!(met(row("tasks/a"), current), [false]);
        assert_eq!(met(row("sync/a"), current), [true]);
        assert_eq!(met(row("tasks/a").extra(), current), [true]);
        assert_eq!(met(row("costs/a").at_most(100.0), current), [true]);
        assert_eq!(met(row("costs/a").at_most(99.0), current), [false]);
        let adds =
            |ours| verdicts(&row("c/a").adds_at_most("b", 20.0), &outcome(current, 50.0, ours));
        assert!(adds(70.0)[0].met && !adds(71.0)[0].met);
        assert_eq!(met(row("parallel/a").speed_up(Some(1.8)), current), [true, false]);
        assert!(
            met(row("tasks/a"), Flavour::Workers(Flavour::per_core().threads() + 1)).is_empty()
        );
    }

    #[test]
    fn a_mean_is_geometric_leaves_out_extras_and_is_judged_only_when_whole() {
        let all = [row("tasks/a"), row("tasks/b"), row("tasks/c").extra()];
        let mean_met = |ratios: &[f64]| {
            let outcomes = ratios.iter().map(|&ratio| outcome(Flavour::Current, ratio, 1.0));
            let report = Report { rows: 0, begun: 0, lines: all.iter().zip(outcomes).collect() };
            report.summarise("tasks", Flavour::Current, &all).unwrap().1.map(|verdict| verdict.met)
        };
        assert_eq!(mean_met(&[2.0, 8.0, 0.1]), Some(true));
        assert_eq!(mean_met(&[1.0, 8.0, 99.0]), Some(false));
        assert_eq!(mean_met(&[8.0]), None);
    }
}
