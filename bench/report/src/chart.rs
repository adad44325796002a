//! `docs/performance.svg`: a pair of bars for each kind of work, which start at 1x on a scale of
//! logarithms, so that a loss is as long as a win of the same size.

use results::{Summary, times};
use svg::node::element::{Line, Rectangle, Text, Title};
use svg::{Document, Node};

use crate::Results;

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

// The background is the page's, so these are mid-tones that show on both white and black.
const INK: &str = "#737d89";
const COLOURS: [&str; 2] = ["#3b82d6", "#d9771c"];

const WIDTH: f64 = 760.0;
const TOP: f64 = 74.0;
const PITCH: f64 = 36.0;
const BAR: f64 = 13.0;
/// The ends of the axis.
const LEFT: f64 = 250.0;
const RIGHT: f64 = WIDTH - 56.0;

/// The Markdown that shows the chart.
pub fn image(path: &str) -> String {
    format!("![Tokio's cost over rt's, for each kind of work]({path})")
}

pub fn draw(results: &Results) -> String {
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
    let bottom = TOP + PITCH * kinds.len() as f64;

    let title = "How many times as fast as Tokio";
    let mut chart = Document::new()
        .set("viewBox", (0, 0, WIDTH, bottom + 50.0))
        .set("width", WIDTH)
        .set("font-family", "system-ui, sans-serif")
        .set("font-size", 13)
        .set("fill", INK)
        .add(Title::new(title))
        .add(text(title, 8.0, 22.0, "start").set("font-size", 18).set("font-weight", "bold"))
        .add(text(
            "Tokio's cost over rt's: each group's geometric mean, on a log scale",
            8.0,
            42.0,
            "start",
        ))
        .add(text(results.machine, 8.0, bottom + 42.0, "start").set("font-size", 11));
    let legend =
        ["current_thread".to_owned(), format!("{} workers, or as labelled", results.cores)];
    for ((name, colour), y) in legend.iter().zip(COLOURS).zip([22.0, 42.0]) {
        chart.append(bar(WIDTH - 200.0, WIDTH - 200.0 + BAR, y - BAR + 2.0, colour));
        chart.append(text(name, WIDTH - 180.0, y, "start"));
    }
    for ratio in (low as i32..=high as i32).map(|doublings| 2f64.powi(doublings)) {
        let rule = Line::new().set("x1", x(ratio)).set("x2", x(ratio)).set("stroke", INK);
        let rule = rule.set("stroke-opacity", if ratio == 1.0 { 1.0 } else { 0.2 });
        chart.append(rule.set("y1", TOP - 8.0).set("y2", bottom));
        chart.append(text(&format!("{ratio}x"), x(ratio), bottom + 16.0, "middle"));
    }
    for (place, (label, means)) in kinds.iter().enumerate() {
        let top = TOP + PITCH * place as f64;
        chart.append(text(label, LEFT - 12.0, top + BAR + 5.0, "end"));
        for ((mean, colour), y) in means.iter().zip(COLOURS).zip([top, top + BAR + 1.0]) {
            let Some(mean) = *mean else { continue };
            let (left, right) = (x(mean.min(1.0)), x(mean.max(1.0)));
            chart.append(bar(left, right, y, colour));
            let figure = text(&times(mean), right + 5.0, y + BAR - 2.0, "start");
            chart
                .append(figure.set("fill", colour).set("font-size", 12).set("font-weight", "bold"));
        }
    }
    format!("{chart}\n")
}

fn text(words: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(words).set("x", x).set("y", y).set("text-anchor", anchor)
}

fn bar(left: f64, right: f64, y: f64, colour: &str) -> Rectangle {
    let bar = Rectangle::new().set("x", left).set("y", y).set("fill", colour);
    bar.set("width", right - left).set("height", BAR)
}
