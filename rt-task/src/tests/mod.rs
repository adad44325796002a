//! Tests that need the crate's insides, or a process to themselves.

mod checkers;
mod overflow;

use std::process::{Command, Output};
use std::{env, thread};

/// Runs the calling test again in a process of its own, where this runs `test` and gives `None`.
fn apart(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<Output> {
    const MARK: &str = "RT_TASK_TEST_IS_APART";
    if env::var_os(MARK).is_some() {
        test();
        return None;
    }
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    Some(again.env(MARK, "1").envs(variables.iter().copied()).output().unwrap())
}

/// Checks that `test` passes in a process of its own.
fn alone(variables: &[(&str, &str)], test: impl FnOnce()) {
    if let Some(Output { status, stdout, stderr }) = apart(variables, test) {
        let passed = status.success() && String::from_utf8_lossy(&stdout).contains(" 1 passed");
        assert!(passed, "{status}: {}", String::from_utf8_lossy(&stderr));
    }
}
