//! `RT_SEED` and `#[test(seeds = N)]`, on the tests in `programs/planted.rs`.

use std::collections::HashSet;
use std::process::Command;
use std::sync::LazyLock;

use crate::workspace::{Workspace, facade};

/// Whether a planted test passed, and what it printed.
fn run(test: &str, seed: &str) -> (bool, String) {
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        let workspace = Workspace::new();
        workspace.member("planted", 2024, &facade(), "lib.rs", "#[cfg(test)] mod tests;");
        workspace.write("members/planted/src/tests.rs", include_str!("programs/planted.rs"));
        let messages = workspace.cargo_cleanly(&["test", "--no-run", "--message-format=json"]);
        let (_, path) = messages.split_once(r#""executable":""#).unwrap();
        path.split_once('"').unwrap().0.to_owned()
    });
    let mut command = Command::new(&*PROGRAM);
    command.args(["--show-output", "--exact", &format!("tests::{test}")]);
    let output = command.env("RT_SEED", seed).env("RUST_BACKTRACE", "0").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains("running 1 test"), "{report}");
    (output.status.success(), report)
}

#[test]
fn seeds_find_a_bug_that_the_default_schedule_misses_and_the_seed_replays_it() {
    assert!(run("once", "").0);
    for test in ["panics", "errs", "exits"] {
        let (passed, report) = run(test, "");
        let (_, advice) = report.split_once("Replay it with: RT_SEED=").expect(&report);
        let (seed, command) = advice.lines().next().unwrap().split_once(' ').unwrap();
        assert_eq!((passed, command), (false, &*format!("cargo test tests::{test}")));
        assert_eq!(report.matches("a run").count().to_string(), seed);

        let (passed, report) = run(test, seed);
        assert_eq!((passed, report.matches("a run").count()), (false, 1));
        let (passed, report) = run("once", seed);
        assert!(!passed && report.contains("left: 70"), "{report}");
    }
}

#[test]
fn every_seed_is_tried_unless_one_is_chosen() {
    for (seed, runs) in [("", 25), ("0", 1), (" '400'\r", 1), ("18446744073709551615", 1)] {
        let (passed, report) = run("passes", seed);
        assert_eq!((passed, report.matches("a run").count()), (true, runs), "{seed:?}");
    }
}

#[test]
fn a_seed_gives_the_same_tasks_and_branches_in_every_process() {
    let order = |seed: u32| {
        let (_, report) = run("order", &seed.to_string());
        report.lines().find(|line| line.starts_with("order: ")).unwrap().to_owned()
    };
    let orders: Vec<_> = (0..8).map(order).collect();
    assert_eq!(orders, (0..8).map(order).collect::<Vec<_>>());
    assert!(HashSet::<_>::from_iter(&orders).len() > 5, "{orders:?}");
}

#[test]
fn a_seed_that_hangs_fails_with_the_dump() {
    let (passed, report) = run("hangs", "");
    assert!(!passed && report.contains("Replay it with: RT_SEED="), "{report}");
    assert!(report.contains("1 task pending") && report.contains("waiting: channel"), "{report}");
}

#[test]
fn a_panic_that_nobody_joins_fails_with_its_spawn_site_its_message_and_the_seed() {
    let (passed, report) = run("detached", "");
    let word_after = |text| report.split_once(text).expect(&report).1.split_whitespace().next();
    let [line, seed] = ["at line ", "it with: RT_SEED="].map(|text| word_after(text).unwrap());
    let cause = format!(
        "tests.rs:{line}:5, panicked with message \"money is missing\", with RT_SEED={seed}"
    );
    assert!(!passed && report.contains(&cause), "{report}");
    assert!(run("detached", seed).1.contains(&cause));
}

#[test]
fn a_bad_seed_is_named() {
    for (test, seed) in [("once", "abc"), ("passes", "-1"), ("once", "18446744073709551616")] {
        let (passed, report) = run(test, seed);
        assert!(!passed && report.contains(&format!("RT_SEED is {seed:?}: set it")), "{report}");
    }
}

#[test]
fn a_multi_thread_test_ignores_the_seed() {
    assert!(run("threads", "1").0);
}
