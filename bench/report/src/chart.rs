//! The charts: each group's mean, and tail latency.

use results::{Summary, times};
use svg::node::element::{Line, Rectangle, Text, Title};
use svg::{Document, Node};

use crate::Results;
use crate::markdown::flavour;

/// Groups whose peer is Tokio, and what a reader would call them. A label gives the number of
/// workers where that is not one for each core.
const KINDS: &[(&str, &str)] = &[
    ("tail", "Tail latency, on one full worker"),
    ("tasks", "Spawn, join, yield, abort"),
    ("sync", "Channels and locks"),
    ("time", "Timers"),
    ("blocking", "Blocking jobs"),
    ("files", "Files"),
    ("service", "A service with actors"),
    ("futures", "FuturesUnordered and its kin"),
    ("threads", "Calls between threads and tasks"),
    ("parallel", "Parallel computation"),
    ("many", "16 and 64 workers"),
    ("network", "TCP echo"),
    ("servers", "Proxies and socket fan-outs"),
    ("loads", "Awkward loads, on 1 to 16 workers"),
];

/// The rows of tail latency, and what fills the worker in each.
const LOADS: &[(&str, &str)] = &[
    ("tail/beside_yielders", "Yielding tasks"),
    ("tail/beside_consumers", "Busy consumers"),
    ("tail/beside_batches", "Batches of jobs"),
];

// The background is the page's, so these are mid-tones that show on both white and black.
const INK: &str = "#737d89";
const COLOURS: [&str; 2] = ["#3b82d6", "#d9771c"];

const WIDTH: f64 = 760.0;
const TOP: f64 = 74.0;
const PITCH: f64 = 36.0;
const BAR: f64 = 13.0;
/// The ends of the axis.
const LEFT: f64 = 250.0;
const RIGHT: f64 = WIDTH - 72.0;

/// The Markdown that shows the chart of groups.
pub fn image(path: &str) -> String {
    format!("![Tokio's cost over rt's, for each kind of work]({path})")
}

/// A pair of bars for each kind of work. They start at 1x on a scale of logarithms, so that a loss
/// is as long as a win of the same size.
pub fn groups(results: &Results) -> String {
    let mean = |group, has_workers| {
        let wanted = |it: &results::Line| it.is_judged() && it.workers.is_some() == has_workers;
        Summary::of(results.lines, group, wanted).map(|summary| summary.mean)
    };
    let kinds =
        KINDS.iter().map(|&(group, label)| (label, [false, true].map(|it| mean(group, it))));
    let kinds = Vec::from_iter(kinds.filter(|(_, means)| means.iter().any(Option::is_some)));
    let doublings = || kinds.iter().flat_map(|(_, means)| means).flatten().map(|mean| mean.log2());
    let low = doublings().fold(0.0, f64::min).floor();
    let high = doublings().fold(1.0, f64::max).ceil();
    let x = |ratio: f64| (LEFT + (ratio.log2() - low) / (high - low) * (RIGHT - LEFT)).round();
    let bar = |mean: f64| Bar { ends: [x(mean.min(1.0)), x(mean.max(1.0))], figure: times(mean) };
    let ticks = (low as i32..=high as i32).map(|doublings| 2f64.powi(doublings));
    Chart {
        title: "How many times as fast as Tokio",
        subtitle: "Tokio's cost over rt's: each group's geometric mean, on a log scale",
        legend: ["current_thread", &format!("{} workers, or as labelled", results.cores)],
        origin: x(1.0),
        ticks: ticks.map(|ratio| (x(ratio), format!("{ratio}x"))).collect(),
        pairs: kinds
            .iter()
            .map(|(label, means)| (label.to_string(), means.map(|it| it.map(bar))))
            .collect(),
    }
    .draw(results.machine)
}

/// Our p99 and Tokio's, for each load and flavour.
pub fn latency(results: &Results) -> String {
    let lines = || results.judged("tail");
    let longest = lines().map(|line| line.ours.max(line.peer) / 1e6).fold(1.0, f64::max);
    // Whole milliseconds between ticks, of which there are at most about ten.
    let step = (longest / 10.0).ceil();
    let steps = (longest / step).ceil();
    let x = |millis: f64| (LEFT + millis / (step * steps) * (RIGHT - LEFT)).round();
    let pair = |line: &results::Line| {
        let load = LOADS.iter().find(|(row, _)| *row == line.row).map_or(&*line.row, |it| it.1);
        let bar =
            |cost: f64| Some(Bar { ends: [LEFT, x(cost / 1e6)], figure: line.unit.show(cost) });
        (
            format!("{load}, {}", flavour(line.workers).replace('`', "")),
            [line.ours, line.peer].map(bar),
        )
    };
    let ticks = (0..=steps as u32).map(|tick| f64::from(tick) * step);
    Chart {
        title: "Latency of a light request, on one full worker",
        subtitle: "p99 over TCP, by what fills the worker. Shorter is better",
        legend: ["rt", "Tokio"],
        origin: LEFT,
        ticks: ticks.map(|millis| (x(millis), format!("{millis} ms"))).collect(),
        pairs: lines().map(pair).collect(),
    }
    .draw(results.machine)
}

/// Pairs of horizontal bars. Places along the axis are in pixels.
struct Chart<'a> {
    title: &'a str,
    subtitle: &'a str,
    legend: [&'a str; 2],
    /// Where the bars start.
    origin: f64,
    ticks: Vec<(f64, String)>,
    /// Each has a label.
    pairs: Vec<(String, [Option<Bar>; 2])>,
}

struct Bar {
    ends: [f64; 2],
    figure: String,
}

impl Chart<'_> {
    fn draw(&self, machine: &str) -> String {
        let bottom = TOP + PITCH * self.pairs.len() as f64;
        let mut chart = Document::new()
            .set("viewBox", (0, 0, WIDTH, bottom + 50.0))
            .set("width", WIDTH)
            .set("font-family", "system-ui, sans-serif")
            .set("font-size", 13)
            .set("fill", INK)
            .add(Title::new(self.title))
            .add(
                text(self.title, 8.0, 22.0, "start")
                    .set("font-size", 18)
                    .set("font-weight", "bold"),
            )
            .add(text(self.subtitle, 8.0, 42.0, "start"))
            .add(text(machine, 8.0, bottom + 42.0, "start").set("font-size", 11));
        for ((name, colour), y) in self.legend.iter().zip(COLOURS).zip([22.0, 42.0]) {
            chart.append(rectangle([WIDTH - 200.0, WIDTH - 200.0 + BAR], y - BAR + 2.0, colour));
            chart.append(text(name, WIDTH - 180.0, y, "start"));
        }
        for &(x, ref label) in &self.ticks {
            let rule = Line::new().set("x1", x).set("x2", x).set("stroke", INK);
            let rule = rule.set("stroke-opacity", if x == self.origin { 1.0 } else { 0.2 });
            chart.append(rule.set("y1", TOP - 8.0).set("y2", bottom));
            chart.append(text(label, x, bottom + 16.0, "middle"));
        }
        for (place, (label, bars)) in self.pairs.iter().enumerate() {
            let top = TOP + PITCH * place as f64;
            chart.append(text(label, LEFT - 12.0, top + BAR + 5.0, "end"));
            for ((bar, colour), y) in bars.iter().zip(COLOURS).zip([top, top + BAR + 1.0]) {
                let Some(Bar { ends, figure }) = bar else { continue };
                chart.append(rectangle(*ends, y, colour));
                let figure =
                    text(figure, ends[1] + 5.0, y + BAR - 2.0, "start").set("fill", colour);
                chart.append(figure.set("font-size", 12).set("font-weight", "bold"));
            }
        }
        format!("{chart}\n")
    }
}

fn text(words: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(words).set("x", x).set("y", y).set("text-anchor", anchor)
}

fn rectangle([left, right]: [f64; 2], y: f64, colour: &str) -> Rectangle {
    let bar = Rectangle::new().set("x", left).set("y", y).set("fill", colour);
    bar.set("width", right - left).set("height", BAR)
}
