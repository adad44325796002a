//! Programs that need a process of their own, for its standard streams or its signal handlers.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::{env, fs};

use super::notes::note;
use super::scratch::Scratch;
use super::{Subject, signals, stdio};
use crate::checks::{transcript, watchdog};
use crate::plan::{Kind, Plan};

/// A command that runs [`main`] for the program of this seed.
pub(super) fn command(seed: u64, scratch: &Scratch) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["subprocess", &seed.to_string()]).arg(scratch.path("notes"));
    command
}

/// Adds the notes of the subprocess to this one's.
pub(super) fn conclude(scratch: &Scratch, status: ExitStatus, stderr: &[u8]) {
    let last_words = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(8000)..]);
    assert!(status.success(), "the subprocess ended with {status}:\n{last_words}");
    for line in fs::read_to_string(scratch.path("notes")).unwrap().lines() {
        note(format_args!("{}", line.trim_start_matches("  io: ")));
    }
}

pub fn main(seed: u64, notes: &Path) {
    let plan = Plan::new(seed);
    transcript::enable();
    watchdog::watch(&plan);
    watchdog::start();
    match plan.kind {
        Kind::Io(Subject::Signals) => signals::play(seed),
        Kind::Io(Subject::Stdio) => stdio::play(seed),
        kind => panic!("a program of the kind {kind:?} has no subprocess"),
    }
    fs::write(notes, transcript::take()).unwrap();
}
