//! The figures in the README.

use results::{Line, Summary, times};

use crate::markdown::{ratio, span};
use crate::{Results, chart};

/// Tail latency, the chart, and a sentence for each of a few rows. A row that was skipped has none.
pub fn text(results: &Results) -> String {
    let line = |row| results.line(row, Some(results.cores));
    let costs = [
        ("An idle task takes {}, against Tokio's", "costs/idle_task"),
        ("A sleep ends {} late, against", "costs/sleep_lateness"),
        ("A timer behind a blocked worker is {} late, against", "costs/timer_behind_busy_worker"),
    ];
    let costs = costs.into_iter().filter_map(|(words, row)| {
        let [ours, peer] = line(row).map(|it| [it.ours, it.peer].map(|cost| it.unit.show(cost)))?;
        Some(format!("- {} {peer}.\n", words.replace("{}", &ours)))
    });
    let peers = [("libuv", "libuv/batch"), ("Asio", "asio/batch")].into_iter();
    let from_c =
        peers.filter_map(|(peer, row)| Some(format!("{} as fast as on {peer}", ratio(line(row)?))));
    let from_c = Vec::from_iter(from_c).join(", and ");
    let from_c =
        (!from_c.is_empty()).then(|| format!("- From C, a batch of short jobs is {from_c}.\n"));
    let chart = chart::image("docs/performance.svg") + "\n\n";
    tail_latency(results).into_iter().chain([chart]).chain(costs).chain(from_c).collect()
}

/// The range of each side's p99 over the group's rows and flavours, and their mean ratio.
fn tail_latency(results: &Results) -> Option<String> {
    let summary = Summary::judged(results.lines, "tail")?;
    let range = |cost: fn(&Line) -> f64| {
        let costs = results.judged("tail").filter(|line| !line.extra).map(cost);
        span(costs, |cost| summary.worst.unit.show(cost))
    };
    Some(format!(
        "While its only worker is full of other work, rt answers a light request in {} at p99. \
         Tokio takes {}: {} as long, by the geometric mean.\n\n",
        range(|line| line.ours)?,
        range(|line| line.peer)?,
        times(summary.mean),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_latency_comes_first() {
        let line = |workers, ours: f64, peer: f64| {
            let (row, goals) = ("tail/a".into(), "any".into());
            Line { row, goals, workers, ours, peer, ratio: peer / ours, ..Line::default() }
        };
        let lines = [line(None, 1e5, 4e6), line(Some(1), 2e5, 2e6)];
        let text = text(&Results::new(&lines).unwrap());
        let first = text.lines().next().unwrap();
        assert!(
            first.contains("100.0 µs to 200.0 µs") && first.contains("4.00 ms: 20.0x"),
            "{text}"
        );
    }
}
