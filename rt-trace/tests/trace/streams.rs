//! A timeline that is sent to a log, a pipe or a socket is added to it, whole.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use crate::environment::Folder;
use crate::probes::*;

const START: &str = r#"{"displayTimeUnit""#;

/// The number of polls in each timeline in `text`.
fn polls(text: &str) -> Vec<usize> {
    let timelines = text.match_indices(START).map(|(at, _)| {
        let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter();
        Json(values.next().unwrap().unwrap()).events("X").len()
    });
    timelines.collect()
}

/// Runs the program with a shell's `redirection` to `log`, which has a line already. Returns the log.
fn logged(folder: &Folder, steps: &str, variable: (&str, &str), redirection: &str) -> String {
    fs::write(folder.0.join("log"), "before\n").unwrap();
    let program = folder.command(steps, &[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"exec "$0" "$@" {redirection}"#)]).current_dir(&folder.0);
    shell.arg(program.get_program()).args(program.get_args()).env_remove("RT_TRACE");
    let output = shell.envs([("STEPS", steps), variable]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    fs::read_to_string(folder.0.join("log")).unwrap()
}

#[test]
fn a_log_keeps_what_it_had_by_whatever_name_it_is_given() {
    let folder = Folder::new("log");
    symlink("/dev/stdout", folder.0.join("to-stdout")).unwrap();
    symlink("/dev/fd/3", folder.0.join("to-three")).unwrap();
    symlink("log", folder.0.join("to-log")).unwrap();
    for (path, redirection) in [
        ("/dev/stdout", ">> log"),
        ("/dev/stdout", ">> log 2>&1"),
        ("/dev/stderr", "2>> log"),
        ("/dev/stderr", "2<> log"),
        ("/dev/fd/3", "3>> log"),
        // Elsewhere, opening such a path only duplicates the descriptor.
        #[cfg(target_os = "linux")]
        ("/dev/fd/3", "3< log"),
        #[cfg(target_os = "linux")]
        ("/proc/self/fd/3", "3>> log"),
        ("to-stdout", ">> log"),
        ("to-three", "3>> log"),
        ("to-log", ">> log"),
        ("log", ">> log"),
        ("./log", "2>> log"),
    ] {
        let log = logged(&folder, "drop keep", ("RT_TRACE", path), redirection);
        assert!(log.starts_with("before\n"), "{path} {redirection}: {log}");
        assert_eq!(polls(&log), [1, 2], "{path} {redirection}");

        let log = logged(&folder, "save", ("TO", path), redirection);
        assert!(log.starts_with("before\n"), "save to {path} {redirection}: {log}");
        assert_eq!(polls(&log), [0], "save to {path} {redirection}");
    }
}

#[test]
fn the_programs_output_and_the_timelines_do_not_overwrite_each_other() {
    let log = logged(&Folder::new("offset"), "say say say", ("RT_TRACE", "/dev/stdout"), "> log");
    assert_eq!((log.matches("said\n").count(), polls(&log)), (3, vec![1, 2, 3]), "{log}");
}

#[test]
fn a_file_that_the_program_has_open_for_itself_is_passed_over() {
    let folder = Folder::new("open");
    for redirection in ["3>> log", "< log"] {
        assert_eq!(logged(&folder, "drop", ("RT_TRACE", "log"), redirection), "before\n");
        assert_eq!(polls(&fs::read_to_string(folder.0.join("log.2")).unwrap()), [1]);
    }
}

#[test]
fn processes_that_share_a_full_non_blocking_socket_take_turns() {
    let (folder, (mut ours, theirs)) = (Folder::new("socket"), UnixStream::pair().unwrap());
    theirs.set_nonblocking(true).unwrap();
    let mut program = folder.command("crowd", &[("RT_TRACE", "/dev/stdin")]);
    program.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = program.spawn().unwrap();
    drop(program);
    let mut text = String::new();
    ours.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(polls(&text), [2001, 2001, 2001, 2001, 1]);
}

#[test]
fn a_fifo_is_not_waited_for_and_a_late_reader_gets_every_timeline() {
    let folder = Folder::new("fifo");
    assert!(Command::new("mkfifo").arg(folder.0.join("fifo")).status().unwrap().success());
    let stderr = folder.run("drop", &[("RT_TRACE", "fifo")]);
    assert!(stderr.contains("cannot write the timeline to \"fifo\": nothing reads it"), "{stderr}");

    let mut program = folder.command("pause pause", &[("RT_TRACE", "fifo")]);
    program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = program.spawn().unwrap();
    let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
    said.find(|line| line.as_ref().unwrap().ends_with("paused")).unwrap().unwrap();
    let mut reader = File::options();
    let mut fifo = reader.read(true).custom_flags(libc::O_NONBLOCK).open(folder.0.join("fifo"));
    assert!(child.wait().unwrap().success());
    let mut text = String::new();
    fifo.as_mut().unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(polls(&text), [1, 2]);
}
