//! The sections of `docs/performance.md`, but for the rows that lose. A row that was skipped is
//! left out.

use results::{GROUPS, Group, Line, Summary, distinct, times};

use crate::markdown::{bold_if, flavour, ratio, span, table};
use crate::{Results, chart};

/// The groups whose peer is not Tokio, with that peer's name and what it is compared on.
const PEERS: &[(&str, &str, &str)] = &[
    ("smol", "smol", "Rust: tasks, blocking jobs, a mutex"),
    ("crossfire", "crossfire", "Rust: channels"),
    ("kanal", "kanal", "Rust: channels, though kanal's are not cancel-safe"),
    ("libuv", "libuv", "C: jobs, timers, sockets"),
    ("asio", "Asio", "C and C++: coroutines, channels, timers, sockets"),
    ("tokio_c", "Tokio behind rt's C calls", "C: tasks"),
    ("tbb", "oneTBB", "C and C++: tasks, though oneTBB's cannot wait or be aborted"),
    ("boost_fiber", "Boost.Fiber", "C: fibers"),
];

/// The groups that compare rt with itself, and what each adds.
const OVERHEADS: &[(&str, &str)] = &[
    ("c_abi", "C, to a task or an operation in Rust"),
    ("cpp", "C++, to the same"),
    ("profiled", "the profiler, to a service's request"),
];

/// The group that `scripts/footprint` measures.
const FOOTPRINT: &str = "footprint";

/// Whether the line sets rt's speed or memory beside another library's.
pub fn is_beside_a_peer(line: &Line) -> bool {
    line.group() != FOOTPRINT && OVERHEADS.iter().all(|it| it.0 != line.group())
}

/// Where and how the figures were measured.
pub fn run(results: &Results) -> String {
    let millis = || results.lines.iter().filter(|it| it.is_judged()).filter_map(|it| it.millis);
    let lengths = distinct(millis()).into_iter().map(|length| {
        format!("{length} ms for {} figures", millis().filter(|&it| it == length).count())
    });
    format!(
        "The figures are from `make bench`, on {}.\nThey are {}.\nA run measures for at least {}, \
         unless it does a fixed amount of work.",
        results.machine,
        results.lines[0].method,
        Vec::from_iter(lengths).join(" and "),
    )
}

pub fn latency(results: &Results) -> String {
    let rows = [
        ("TCP echo on an idle runtime", "p99/echo_when_idle"),
        ("TCP echo beside busy sockets", "p99/echo_beside_sockets"),
        ("axum, while low-priority queries fill every core", "priority/p99_beside_one_runtime"),
        ("the same, where Tokio has a second runtime for them", "priority/p99_beside_two_runtimes"),
    ];
    let chart = "![p99 of a light request on one full worker, on rt and on Tokio](latency.svg)";
    format!("{chart}\n\n{}", side_by_side(results, "p99", &rows))
}

pub fn costs(results: &Results) -> String {
    let rows = [
        ("memory of an idle task", "costs/idle_task"),
        ("lateness of a sleep", "costs/sleep_lateness"),
        ("a child's wait behind a blocked worker", "costs/child_behind_busy_worker"),
        ("a timer's", "costs/timer_behind_busy_worker"),
        ("a socket's", "costs/socket_behind_busy_worker"),
        ("waking an idle runtime by a spawn", "costs/wake_idle_by_spawn"),
        ("by a waker", "costs/wake_idle_by_waker"),
        ("CPU per task, at one a millisecond", "costs/cpu_at_a_task_per_ms"),
    ];
    side_by_side(results, "cost", &rows)
}

/// Both sides' costs for some labelled rows on a worker for each core, the ratio on
/// `current_thread` too, and whether the row's goal is met on both.
fn side_by_side(results: &Results, what: &str, rows: &[(&str, &str)]) -> String {
    let workers = Some(results.cores);
    let cells = |&(label, row): &(&str, &str)| {
        let (line, current) = (results.line(row, workers)?, results.line(row, None));
        let [ours, peer] = [line.ours, line.peer].map(|cost| line.unit.show(cost));
        let goal = verdict(&line.goals, !line.missed && current.is_none_or(|it| !it.missed));
        Some([label.into(), ours, peer, ratio(line), current.map_or(String::new(), ratio), goal])
    };
    let what = format!("{what}, on {}", flavour(workers));
    table(
        [&what, "rt", "Tokio", "ratio", "on `current_thread`", "goal"],
        rows.iter().filter_map(cells),
    )
}

fn verdict(goal: &str, met: bool) -> String {
    format!("{goal}, {}", if met { "met" } else { "**missed**" })
}

/// The chart, each group against its goals, and the means of Tokio's groups that have none.
pub fn groups(results: &Results) -> String {
    let cells = |group: &Group| {
        let summary = Summary::judged(results.lines, group.name)?;
        let goal = group.mean.zip(summary.meets_goal());
        let worst = summary.worst;
        Some([
            group.name.into(),
            times(summary.mean),
            goal.map_or(String::new(), |(mean, met)| verdict(&format!("{mean}x"), met)),
            format!("`{}`", &worst.row[group.name.len() + 1..]),
            times(worst.ratio),
            verdict(&format!("{}x", group.worst), worst.ratio >= group.worst),
        ])
    };
    let heads = ["group", "mean", "goal", "worst row", "ratio", "goal"];
    let blocks =
        [chart::image("performance.svg") + "\n", table(heads, GROUPS.iter().filter_map(cells))];
    let notes = [speed_up(results), oversubscription(results), other_groups(results)];
    Vec::from_iter(blocks.into_iter().chain(notes.into_iter().flatten())).join("\n")
}

fn speed_up(results: &Results) -> Option<String> {
    let coarse = results.judged("parallel").filter(|line| line.goals.contains("speed-up"));
    let speed_ups = span(coarse.filter_map(|line| line.speed_up), times)?;
    Some(format!(
        "For tasks that compute for 200 µs or more, two workers are {speed_ups} as fast as one."
    ))
}

/// Each group's mean on the most workers that it ran on without goals.
fn oversubscription(results: &Results) -> Option<String> {
    let workers =
        results.lines.iter().filter(|it| !it.is_judged()).filter_map(|it| it.workers).max()?;
    let crowded = |line: &Line| !line.is_judged() && line.workers == Some(workers);
    let means = GROUPS.iter().filter_map(|group| Summary::of(results.lines, group.name, crowded));
    Some(format!("On {workers} workers, the means are: {}.", list(means)))
}

fn other_groups(results: &Results) -> Option<String> {
    let names = distinct(results.lines.iter().filter(|it| is_beside_a_peer(it)).map(Line::group));
    let has_own_table = |name| {
        Group::named(name).is_some() || name == "costs" || PEERS.iter().any(|it| it.0 == name)
    };
    let others = names.into_iter().filter(|name| !has_own_table(name));
    let means = list(others.filter_map(|name| Summary::judged(results.lines, name)));
    (!means.is_empty()).then(|| format!("The means of the other groups beside Tokio are: {means}."))
}

fn list<'a>(means: impl Iterator<Item = Summary<'a>>) -> String {
    Vec::from_iter(means.map(|it| format!("{} {}", it.worst.group(), times(it.mean)))).join(", ")
}

pub fn footprint(results: &Results) -> String {
    let features = [
        ("small", "`macros rt-multi-thread sync time`"),
        ("untraced", "`full` less `trace`"),
        ("full", "`full`"),
    ];
    let cells = |(name, features): (&str, &str)| {
        let line = |what| results.line(&format!("{FOOTPRINT}/{what}_{name}"), None);
        let (build, size) = (line("build")?, line("size")?);
        let seconds = |nanos: f64| format!("{:.1} s", nanos / 1e9);
        let kib = |bytes: f64| format!("{:.0} KiB", bytes / 1024.0);
        Some([
            features.into(),
            seconds(build.ours),
            seconds(build.peer),
            kib(size.ours),
            kib(size.peer),
        ])
    };
    let heads = ["features", "rt's build", "Tokio's", "rt's program", "Tokio's"];
    table(heads, features.into_iter().filter_map(cells))
}

pub fn peers(results: &Results) -> String {
    let cells = |&(group, peer, subjects): &(&str, &str, &str)| {
        let mean = times(Summary::judged(results.lines, group)?.mean);
        let range = span(results.judged(group).map(|line| line.ratio), times)?;
        Some([peer.into(), subjects.into(), mean, range, goals_met(results, group)])
    };
    table(["peer", "compared on", "mean", "range", "goals met"], PEERS.iter().filter_map(cells))
}

pub fn overheads(results: &Results) -> String {
    let cells = |&(group, what): &(&str, &str)| {
        let unit = results.judged(group).next()?.unit;
        let added = results.judged(group).map(|line| (line.ours - line.peer).max(0.0));
        Some([what.into(), span(added, |cost| unit.show(cost))?, goals_met(results, group)])
    };
    table(["added by", "cost", "goals met"], OVERHEADS.iter().filter_map(cells))
}

fn goals_met(results: &Results, group: &str) -> String {
    let (all, met) =
        (results.judged(group).count(), results.judged(group).filter(|it| !it.missed).count());
    bold_if(met < all, format!("{met} of {all}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(row: &str, workers: usize, ratio: f64) -> Line {
        Line {
            row: row.into(),
            workers: Some(workers),
            ratio,
            goals: "any".into(),
            ..Line::default()
        }
    }

    #[test]
    fn a_group_is_judged_on_its_own_flavours_and_one_without_goals_is_still_shown() {
        let lines = [line("many/a", 16, 1.0), line("many/a", 64, 2.25), line("new/a", 2, 3.0)];
        let text = groups(&Results::new(&lines).unwrap());
        assert!(
            text.contains("| many | 1.50x | 2x, **missed** | `a` | 1.00x | 0.8x, met |"),
            "{text}"
        );
        assert!(text.contains("are: new 3.00x."), "{text}");
    }

    #[test]
    fn only_the_speed_ups_that_have_a_goal_are_summed_up() {
        let line = |goals: &str, speed_up| Line {
            goals: goals.into(),
            speed_up: Some(speed_up),
            ..line("parallel/a", 2, 1.0)
        };
        let lines = [line("speed-up", 1.95), line("speed-up", 1.85), line("any", 1.1)];
        assert!(groups(&Results::new(&lines).unwrap()).contains("are 1.85x to 1.95x as fast"));
    }
}
