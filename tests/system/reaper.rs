//! The runtime that reaps dropped children is no part of the program's profile.

use std::process::Command;

use crate::probes::child_that_reads;

#[rt::test]
#[ignore = "the next test runs it"]
async fn drops_a_child() {
    let mut cat = child_that_reads();
    let _keeps_it_running = cat.stdin.take();
    drop(cat);
}

#[test]
fn only_the_programs_own_runtime_reports() {
    let mut program = Command::new(std::env::current_exe().unwrap());
    program.args(["--ignored", "--exact", "reaper::drops_a_child"]).env("RT_PROFILE", "1");
    let stderr = String::from_utf8(program.output().unwrap().stderr).unwrap();
    assert_eq!(stderr.matches("rt: profile of").count(), 1, "{stderr}");
}
