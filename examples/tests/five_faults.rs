//! The profile puts each planted fault under its heading, on the line of its spawn.
//!
//! A loaded machine can only add to a time, or move part of a wait to `queued`. So the test asks for
//! a quarter of what was planted, and for nothing at all under the kinds of wait that do not apply.

use std::collections::HashMap;
use std::process::Command;

const WAITS: [&str; 7] = ["io", "lock", "channel", "timer", "blocking", "join", "other"];

fn millis(cell: &str) -> f64 {
    let units = [("ns", 1e-6), ("µs", 1e-3), ("ms", 1.0), ("s", 1e3)];
    let parse = |(unit, scale)| Some(cell.strip_suffix(unit)?.parse::<f64>().ok()? * scale);
    units.into_iter().find_map(parse).unwrap_or(0.0)
}

#[test]
fn each_fault_is_under_the_right_heading_and_line() {
    let mut program = Command::new(env!("CARGO_BIN_EXE_five_faults"));
    let output = program.env("RT_PROFILE", "1").env_remove("RT_TRACE").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let table = String::from_utf8(output.stderr).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();

    // A fault, its tasks, its heading, the milliseconds planted there, and its kinds of wait.
    let faults = [
        ("blocking_call", "1", "running", 200.0, &[][..]),
        ("blocking_call", "1", "longest", 200.0, &[]),
        ("lock_convoy", "20", "lock", 1900.0, &["lock", "timer"]),
        ("full_channel", "1", "channel", 200.0, &["channel"]),
        ("slow_peer", "1", "io", 300.0, &["io"]),
        ("too_few_workers", "200", "queued", 9950.0, &[]),
    ];
    for (fault, tasks, heading, planted, waits) in faults {
        let mut source = include_str!("../five_faults.rs").lines();
        let line = 1 + source.position(|line| line.contains(&format!("spawn({fault}("))).unwrap();
        let row = rows.iter().find(|row| row[0].ends_with(&format!("five_faults.rs:{line}")));
        let row: HashMap<_, _> =
            rows[1].iter().zip(row.expect(&table)).map(|(a, b)| (*a, *b)).collect();

        assert!(row["tasks"] == tasks && millis(row[heading]) >= planted / 4.0, "{fault}\n{table}");
        let stray = WAITS.iter().find(|wait| row[*wait] != "-" && !waits.contains(wait));
        assert_eq!(stray, None, "{fault}\n{table}");
    }
}
