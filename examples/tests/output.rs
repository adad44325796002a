//! Runs each example on 1, 2 and 8 workers, and checks what it prints.

use std::ops::Range;
use std::process::Command;

/// Compares the output with `expected` line by line, where `*` stands for any text. The lines in
/// `unordered` come from concurrent tasks, and are sorted first.
fn check(program: &str, unordered: Range<usize>, expected: &[&str]) {
    check_on(&["1", "2", "8"], program, unordered, expected);
}

fn check_on(workers: &[&str], program: &str, unordered: Range<usize>, expected: &[&str]) {
    for workers in workers {
        let output = Command::new(program).env("RT_WORKER_THREADS", workers).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let mut lines: Vec<_> = text.lines().collect();
        assert_eq!(lines.len(), expected.len(), "on {workers} workers:\n{text}");
        lines[unordered.clone()].sort_unstable();
        for (line, expected) in lines.iter().zip(expected) {
            let fits = match expected.split_once('*') {
                Some((start, end)) => line.starts_with(start) && line.ends_with(end),
                None => line == expected,
            };
            assert!(fits, "on {workers} workers, expected `{expected}`:\n{text}");
        }
    }
}

#[test]
fn a_channel_of_two_fills_and_delivers_in_order() {
    let expected = [
        "producer: sent 2 items, room for 0 more",
        "consumer: got 1",
        "consumer: got 2",
        "consumer: got 3",
        "consumer: got 4",
        "consumer: got 5",
        "the channel is closed, and the sum is 15",
    ];
    check(env!("CARGO_BIN_EXE_bounded_channel"), 0..0, &expected);
}

#[test]
fn local_tasks_share_an_rc_and_take_turns() {
    let expected = [
        "owners of the log while the tasks live: 3",
        "log: a1 b1 a2 b2 a3 b3",
        "owners of the log afterwards: 1",
    ];
    check(env!("CARGO_BIN_EXE_local_set"), 0..0, &expected);
}

#[test]
fn the_destructor_runs_between_the_abort_and_the_join() {
    let expected = [
        "task: connection open",
        "main: timed out, task finished: false",
        "task: connection closed",
        "main: joined, cancelled: true",
    ];
    check(env!("CARGO_BIN_EXE_timeout_then_abort"), 0..0, &expected);
}

#[test]
fn a_window_of_two_tells_a_panic_from_a_refusal() {
    let expected = [
        "done: 10 fits 12 times",
        "done: 30 fits 4 times",
        "done: 60 fits 2 times",
        "refused: twelve: *",
        "task failed: panicked: true",
        "most in flight: 2",
    ];
    check(env!("CARGO_BIN_EXE_join_set_window"), 0..5, &expected);
}

#[test]
fn every_worker_cleans_up_before_the_tracker_is_done() {
    let expected = [
        "main: stopping 3 workers",
        "worker 1: cleaned up",
        "worker 2: cleaned up",
        "worker 3: cleaned up",
        "main: 0 workers left",
    ];
    check(env!("CARGO_BIN_EXE_graceful_stop"), 1..4, &expected);
}

#[test]
fn a_service_stops_in_order_and_loses_no_request() {
    let expected = [
        "1. stop intake: 4 requests accepted, a late one refused: true",
        "   pending: *s",
        "2. signal: subscriptions told to stop",
        "   pending: *s",
        "3. drain: 0 handlers left",
        "   pending: *s",
        "4. join: the journal's total is 60",
        "   pending: *s",
        "5. end the runtime",
        "   pending: 0, oldest: -, time left: *s",
    ];
    check(env!("CARGO_BIN_EXE_service_shutdown"), 0..0, &expected);
}

#[test]
fn a_shutdown_that_runs_out_of_time_names_the_sites_that_held_it() {
    let program = env!("CARGO_BIN_EXE_service_shutdown");
    let output = Command::new(program).arg("--stuck").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let site = |code: &str| {
        let line = include_str!("../service_shutdown.rs").lines().position(|it| it.contains(code));
        format!("2 × examples/service_shutdown.rs:{}", line.unwrap() + 1)
    };
    let (before, after) = text.split_once("5. end the runtime").unwrap();
    assert!(before.contains(&format!("{} waiting: blocking", site("handlers.spawn("))), "{text}");
    assert!(after.contains("pending: 0, oldest: -, time left: 0.000ns"), "{text}");
    assert!(after.contains(&format!("{} blocking job", site("spawn_blocking(||"))), "{text}");
}

#[test]
fn the_demo_spawns_aborts_and_joins() {
    let expected = [
        "rt from Rust, on a MultiThread runtime",
        "spawn: 100 tasks count the primes below 1000000",
        "join:  they found 78498 primes in *",
        "spawn: a task searches for twin primes without end",
        "recv:  1000037 and 1000039",
        "recv:  1000211 and 1000213",
        "recv:  1000289 and 1000291",
        "abort: three pairs are enough",
        "drop:  the search's destructor ran at *",
        "join:  the search was cancelled: true",
        "many:  1000000 tasks summed to 499500000, at * a spawn and join",
        "light: a ping over TCP takes * on an idle runtime",
        "heavy: 100000 jobs for each worker count primes",
        "light: with *s",
    ];
    // Unoptimised, it takes seconds.
    check_on(&["2"], env!("CARGO_BIN_EXE_demo"), 0..0, &expected);
}
