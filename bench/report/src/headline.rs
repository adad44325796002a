//! The figures in the README.

use crate::tables::ratio;
use crate::{Results, chart};

/// The chart, and a sentence for each of a few rows. A row that was skipped has none.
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
    [chart].into_iter().chain(costs).chain(from_c).collect()
}
