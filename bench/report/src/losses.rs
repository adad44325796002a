//! The rows that lose to a peer, grouped by the reasons that `workloads/README.md` gives.

use results::{Line, distinct, times};

use crate::Results;
use crate::markdown::{span, table};
use crate::sections::is_beside_a_peer;

struct Reason<'a> {
    /// Names of rows. One that ends in `*` stands for all that start with the rest of it.
    rows: Vec<&'a str>,
    why: &'a str,
}

impl<'a> Reason<'a> {
    /// Reads a line of a Markdown table whose first cell has names in backticks.
    fn parse(line: &'a str) -> Option<Self> {
        let mut cells = line.strip_prefix('|')?.split('|');
        let rows = cells.next()?.split('`').skip(1).step_by(2).collect();
        Some(Self { rows, why: cells.next()?.trim() })
    }

    fn covers(&self, row: &str) -> bool {
        let matches =
            |name: &&str| name.strip_suffix('*').map_or(*name == row, |it| row.starts_with(it));
        self.rows.iter().any(matches)
    }
}

/// How the whole run went, and a table with the worst loss first. A row takes the first of
/// `reasons` that covers it.
pub fn section(results: &Results, reasons: &str) -> String {
    let reasons = Vec::from_iter(reasons.lines().filter_map(Reason::parse));
    let why = |line: &Line| reasons.iter().find(|it| it.covers(&line.row)).map(|it| it.why);
    let mut losses =
        Vec::from_iter(results.lines.iter().filter(|it| is_beside_a_peer(it) && it.loses()));
    losses.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));

    // The rows that have no reason come last, together.
    let mut whys = distinct(losses.iter().map(|line| why(line)));
    whys.sort_by_key(Option::is_none);
    let cells = |reason: Option<&str>| {
        let lines = losses.iter().filter(|line| why(line) == reason);
        let rows = distinct(lines.clone().map(|line| format!("`{}`", line.row))).join(", ");
        Some([
            rows,
            span(lines.map(|line| line.ratio), times)?,
            reason.unwrap_or("Not known.").into(),
        ])
    };
    let table = table(["rows", "ratio", "why"], whys.into_iter().filter_map(cells));
    format!("{}\n\n{table}", tally(results))
}

fn tally(results: &Results) -> String {
    let lines = || results.lines.iter().filter(|line| line.is_judged() && is_beside_a_peer(line));
    let (all, ties) = (lines().count(), lines().filter(|line| line.tie).count());
    let behind = lines().filter(|line| line.loses()).count();
    let ahead = all - ties - behind;
    format!(
        "Of {all} figures beside a peer, rt is ahead in {ahead}, ties in {ties} and is behind in {behind}."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_loser_is_listed_with_or_without_a_reason_and_no_other_row_is() {
        let line = |row: &str, ratio| Line {
            row: row.into(),
            workers: Some(2),
            ratio,
            goals: "any".into(),
            ..Line::default()
        };
        let lines = [
            line("a/cured", 2.0),
            line("a/echo_one", 0.9),
            line("a/echo_two", 0.8),
            line("a/echo_three", 1.5),
            line("a/new", 0.1),
            line("a/slow", 0.5),
            line("c_abi/beside_ours", 0.5),
            Line { tie: true, ..line("a/level", 0.6) },
            Line { workers: Some(8), goals: String::new(), ..line("a/slow", 0.4) },
        ];
        let reasons = "| rows | why |\n| --- | --- |\n| `a/cured` | Old. |\n\
                       | `a/echo*` | Kernel. | More. |\n| `a/ne`, `a/slow` | Lock. |\n";
        let expected = "Of 7 figures beside a peer, rt is ahead in 2, ties in 1 and is behind in 4.\n\n\
                        | rows | ratio | why |\n| --- | --- | --- |\n\
                        | `a/slow` | 0.40x to 0.50x | Lock. |\n\
                        | `a/echo_two`, `a/echo_one` | 0.80x to 0.90x | Kernel. |\n\
                        | `a/new` | 0.10x | Not known. |\n";
        assert_eq!(section(&Results::new(&lines).unwrap(), reasons), expected);
    }
}
