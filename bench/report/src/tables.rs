//! The parts of `docs/performance.md`.

use results::{Group, Line, Summary, distinct, times};

use crate::{Results, chart};

/// The chart, each group's mean and worst row, and how the whole run went.
pub fn summary(results: &Results) -> String {
    let flavours = flavours(results);
    let heads = ["group", "rows", "where goals apply", "goal"].map(String::from).into_iter();
    let heads = heads.chain(flavours.iter().map(|&workers| heading(workers)));
    let groups = distinct(results.lines.iter().map(Line::group)).into_iter().map(|name| {
        let counted = results.lines.iter().filter(|line| line.group() == name && !line.extra);
        let rows = distinct(counted.map(|line| &line.row)).len().to_string();
        let overall = Summary::judged(results.lines, name)
            .map(|summary| mean(&summary, summary.meets_goal() == Some(false)));
        let goal = Group::named(name).map(|group| match group.mean {
            Some(mean) => format!("{mean}x ({}x)", group.worst),
            None => format!("({}x)", group.worst),
        });
        let on = |&workers| Summary::of(results.lines, name, |line| line.workers == workers);
        let cells = flavours.iter().map(on).map(|summary| Some(mean(&summary?, false)));
        let cells = [overall, goal].into_iter().chain(cells).map(Option::unwrap_or_default);
        [name.to_owned(), rows].into_iter().chain(cells).collect()
    });
    let chart = chart::image("performance.svg");
    format!("{chart}\n\n{}\n{}", table(heads.collect(), groups), tally(results))
}

fn mean(summary: &Summary, missed: bool) -> String {
    let mean = bold_if(missed, times(summary.mean));
    format!("{mean} ({})", bold_if(summary.worst.missed, times(summary.worst.ratio)))
}

fn tally(results: &Results) -> String {
    let judged = || results.lines.iter().filter(|line| line.is_judged());
    let rivalled = || judged().filter(|line| !is_beside_ours(line));
    let clear = || rivalled().filter(|line| !line.is_tie());
    let mut text = format!(
        "Of {} figures beside a peer, on the flavours that have goals, rt is ahead in {}, ties \
         in {} and is behind in {}.\nWith those that compare rt with itself, {} of {} miss a goal.",
        rivalled().count(),
        clear().filter(|line| line.ratio > 1.0).count(),
        rivalled().count() - clear().count(),
        clear().filter(|line| line.ratio < 1.0).count(),
        judged().filter(|line| line.missed).count(),
        judged().count(),
    );
    let coarse = judged().filter(|line| line.goals.contains("speed-up"));
    let mut speed_ups = Vec::from_iter(coarse.filter_map(|line| line.speed_up));
    speed_ups.sort_by(f64::total_cmp);
    if let Some((least, most)) = speed_ups.first().zip(speed_ups.last()) {
        text += &format!(
            " For tasks that compute for 200 µs or more, two workers are {least:.2} to {most:.2} \
             times as fast as one."
        );
    }
    text
}

/// Whether its goal sets it beside another row of ours, and not beside a peer.
fn is_beside_ours(line: &Line) -> bool {
    line.goals.contains(" our ")
}

/// Where and how the figures were measured.
pub fn run(results: &Results) -> String {
    let (machine, method) = (results.machine, &results.lines[0].method);
    format!("The figures are from `make bench`, on {machine}.\nThey are {method}.")
}

/// The rows that miss a goal, or that clearly lose on more workers, the worst first.
pub fn weakest(results: &Results) -> String {
    let loses = |line: &Line| line.ratio < 1.0 && !line.is_tie();
    let mut lines = Vec::from_iter(results.lines.iter().filter(|line| line.missed));
    // A row whose goal allows it to lose on the judged flavours is no weaker for losing on the rest.
    let excused = |it: &Line| is_beside_ours(it) || (it.is_judged() && loses(it) && !it.missed);
    let may_lose = |row| results.lines.iter().any(|it| it.row == row && excused(it));
    let crowded = results.lines.iter().filter(|line| !line.is_judged() && loses(line));
    lines.extend(crowded.filter(|&line| !may_lose(&*line.row)));
    lines.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    let heads = ["row", "flavour", "ours / peer", "ratio", "range", "goal"].map(Into::into);
    let cells = |line: &Line| {
        let range = format!("{} to {}", times(line.least), times(line.greatest));
        vec![name(line), heading(line.workers), costs(line), ratio(line), range, line.goals.clone()]
    };
    table(heads.into(), lines.into_iter().map(cells))
}

/// A table of the groups that run on the usual flavours, and one of those that choose their own.
pub fn every_row(results: &Results) -> String {
    let is_unusual =
        |line: &&Line| line.is_judged() && line.workers.is_some_and(|it| it != results.cores);
    let groups = distinct(results.lines.iter().filter(is_unusual).map(Line::group));
    let (own, usual): (Vec<_>, Vec<_>) =
        results.lines.iter().cloned().partition(|line| groups.contains(&line.group()));
    let heads = ["row", "flavour", "ours / peer", "ratio"].map(Into::into);
    let cells = |line: &Line| vec![name(line), heading(line.workers), costs(line), ratio(line)];
    format!(
        "{}\nThese groups have flavours of their own. Counts are each raised by one for a ratio.\n\n{}",
        by_flavour(&Results { lines: &usual, ..*results }),
        table(heads.into(), own.iter().map(cells)),
    )
}

/// Costs and a ratio on each flavour that has goals, and a ratio on the others.
fn by_flavour(results: &Results) -> String {
    let flavours = flavours(results);
    let has_costs = |workers: Option<usize>| workers.is_none_or(|count| count == results.cores);
    let mut heads = vec!["row".to_owned()];
    for &workers in &flavours {
        heads.push(heading(workers));
        heads.extend(has_costs(workers).then(|| "ratio".into()));
    }
    let rows = distinct(results.lines.iter().map(|line| (&line.row, name(line))));
    let cells = |(row, name): (&String, String)| {
        let mut cells = vec![name];
        for &workers in &flavours {
            let line = results.line(row, workers);
            cells.extend(has_costs(workers).then(|| line.map_or(String::new(), costs)));
            cells.push(line.map_or(String::new(), ratio));
        }
        cells
    };
    table(heads, rows.into_iter().map(cells))
}

fn flavours(results: &Results) -> Vec<Option<usize>> {
    let mut flavours = distinct(results.lines.iter().map(|line| line.workers));
    flavours.sort();
    flavours
}

fn heading(workers: Option<usize>) -> String {
    match workers {
        None => "`current_thread`".into(),
        Some(1) => "1 worker".into(),
        Some(count) => format!("{count} workers"),
    }
}

fn name(line: &Line) -> String {
    format!("{}{}", line.row, if line.extra { " +" } else { "" })
}

fn costs(line: &Line) -> String {
    format!("{} / {}", line.unit.show(line.ours), line.unit.show(line.peer))
}

pub fn ratio(line: &Line) -> String {
    let figure = bold_if(line.missed, times(line.ratio));
    if line.is_tie() { format!("tie ({figure})") } else { figure }
}

fn bold_if(missed: bool, figure: String) -> String {
    if missed { format!("**{figure}**") } else { figure }
}

fn table(heads: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = vec!["---".to_owned(); heads.len()];
    [heads, rule].into_iter().chain(rows).map(|row| format!("| {} |\n", row.join(" | "))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(row: &str, workers: usize, [least, ratio, greatest]: [f64; 3]) -> Line {
        let goals = if workers == 2 { "≥ 1.00x" } else { "" }.to_owned();
        let (missed, workers) = (workers == 2 && ratio < 1.0, Some(workers));
        Line { row: row.into(), workers, ratio, least, greatest, goals, missed, ..Line::default() }
    }

    #[test]
    fn a_range_that_includes_one_is_a_tie_and_still_misses_its_goal() {
        assert_eq!(ratio(&line("a", 2, [0.9, 1.1, 1.2])), "tie (1.10x)");
        assert_eq!(ratio(&line("a", 2, [0.8, 0.9, 1.0])), "tie (**0.90x**)");
        assert_eq!(ratio(&line("a", 2, [1.01, 1.1, 1.2])), "1.10x");
    }

    #[test]
    fn a_group_with_flavours_of_its_own_is_judged_on_them_and_shows_their_costs() {
        let many =
            |workers, ratio| Line { goals: "any".into(), ..line("many/a", workers, [ratio; 3]) };
        let usual = |row| line(row, 2, [2.0; 3]);
        let lines = [many(16, 1.0), many(64, 2.25), usual("a/b"), usual("a/c")];
        let results = Results::new(&lines, "").unwrap();
        assert_eq!(results.cores, 2);
        assert!(summary(&results).contains("| many | 1 | **1.50x** (1.00x) | 2x (0.8x) |"));
        assert!(every_row(&results).contains("| many/a | 64 workers | 0.0 ns / 0.0 ns | 2.25x |"));
        assert!(chart::draw(&results).contains("1.50x"));
    }

    #[test]
    fn the_weakest_rows_are_those_that_miss_or_lose_with_the_worst_first() {
        let lines = [
            line("a/ahead", 2, [2.0; 3]),
            line("a/behind", 2, [0.9; 3]),
            line("a/behind", 8, [0.7; 3]),
            line("a/crowded", 8, [0.5; 3]),
            line("a/level", 8, [0.5, 0.6, 1.5]),
        ];
        let table = weakest(&Results::new(&lines, "").unwrap());
        let rows = table.lines().skip(2).map(|row| row.split(' ').nth(1).unwrap());
        assert_eq!(Vec::from_iter(rows), ["a/crowded", "a/behind", "a/behind"]);
    }
}
