//! The table that a run prints as it goes, and its verdicts at the end.
#![forbid(unsafe_code)]

use std::io::IsTerminal;

use results::{GROUPS, Line, Summary, distinct, times};

use crate::{Flavour, Row};

pub(crate) fn begin(method: &str) {
    println!("Figures are {method}.");
    println!("A ratio is the peer's cost over ours. + marks an extra row.\n");
    print_columns(["", "row", "workers", "peer", "ours", "ratio", "range", "goal"]);
}

/// Says what is being measured, on a line that the next one overwrites.
pub(crate) fn announce(progress: &str, row: &Row) {
    if std::io::stderr().is_terminal() && std::io::stdout().is_terminal() {
        eprint!("{progress:>7} {}\r", row.name);
    }
}

pub(crate) fn skip(progress: &str, row: &Row) {
    print_columns([progress, &row.name, "", "absent", "", "", "", "skipped"]);
}

pub(crate) fn print(progress: &str, line: &Line) {
    let notes = [
        line.is_judged().then(|| format!("{} {}", line.goals, verdict(!line.missed))),
        line.tie.then(|| "a tie".to_owned()),
        line.speed_up.map(|speed_up| format!("speed-up {}", times(speed_up))),
    ];
    print_columns([
        progress,
        &format!("{}{}", line.row, if line.extra { " +" } else { "" }),
        &flavour(line.workers).to_string(),
        &line.unit.show(line.peer),
        &line.unit.show(line.ours),
        &times(line.ratio),
        &format!("{}-{}", times(line.least), times(line.greatest)),
        &Vec::from_iter(notes.into_iter().flatten()).join("; "),
    ]);
}

/// Prints each group's mean, every line that missed its goal with the worst first, and the count.
pub(crate) fn end(lines: &[Line], all: &[Row]) {
    println!();
    let mut judged = Vec::from_iter(lines.iter().filter(|l| l.is_judged()).map(|l| !l.missed));
    for group in GROUPS {
        let name = group.name;
        let flavours = lines.iter().filter(|line| line.group() == name).map(|line| line.workers);
        for workers in distinct(flavours) {
            if let Some(summary) = Summary::of(lines, name, |line| line.workers == workers) {
                print_mean(name, &flavour(workers).to_string(), &summary, ["", ""]);
            }
        }
        let Some(summary) = Summary::judged(lines, name) else { continue };
        let rows = all.iter().filter(|row| row.group() == name && !row.extra);
        let whole: usize = rows.map(|row| row.judged_flavours().len()).sum();
        let goal = |least: f64, met: bool| {
            if summary.lines == whole {
                format!(" (≥ {least}x {})", verdict(met))
            } else {
                format!(" (not judged: {} of {whole} figures)", summary.lines)
            }
        };
        let mean = group.mean.zip(summary.meets_goal()).map(|(least, met)| goal(least, met));
        let worst = goal(group.worst, summary.worst.ratio >= group.worst);
        print_mean(name, "overall", &summary, [&mean.unwrap_or_default(), &worst]);
        judged.extend(summary.meets_goal().filter(|_| summary.lines == whole));
    }
    let mut missed = Vec::from_iter(lines.iter().filter(|line| line.missed));
    missed.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    if !missed.is_empty() {
        println!("\nRows that missed a goal:");
    }
    missed.into_iter().for_each(|line| print("", line));
    let met = judged.iter().filter(|&&met| met).count();
    println!("\nGoals: {met} met, {} missed.", judged.len() - met);
}

fn print_mean(group: &str, flavours: &str, summary: &Summary, [of_mean, of_worst]: [&str; 2]) {
    let (mean, worst) = (times(summary.mean), times(summary.worst.ratio));
    let row = &summary.worst.row;
    println!(
        "{group:<9} {flavours:>7}  geometric mean {mean}{of_mean}, worst {worst}{of_worst} in {row}"
    );
}

fn flavour(workers: Option<usize>) -> Flavour {
    workers.map_or(Flavour::Current, Flavour::Workers)
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

fn print_columns([progress, name, flavour, peer, ours, ratio, range, notes]: [&str; 8]) {
    let line = format!(
        "{progress:>7} {name:<38} {flavour:>7} {peer:>9} {ours:>9} {ratio:>7} {range:>11}  {notes}"
    );
    println!("{}", line.trim_end());
}
