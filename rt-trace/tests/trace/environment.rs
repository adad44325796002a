//! Each test runs this binary again, as a program that knows nothing of rt-trace.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use rt_trace::Recorder;

use crate::probes::*;

/// Does what each word of `STEPS` says. The nth runtime that it builds polls one future n times.
#[test]
#[ignore = "the other tests run it"]
fn program() {
    let mut kept = Vec::new();
    for (number, step) in (0..).zip(env::var("STEPS").unwrap_or_default().split_whitespace()) {
        let runtime = current_thread();
        runtime.block_on(requeue(number));
        match step {
            "drop" => drop(runtime),
            "keep" => kept.push(runtime),
            // On Windows, `exit` runs no exit handler, but a return from `main` does.
            "exit" if cfg!(windows) => return std::mem::forget((runtime, kept)),
            "exit" => std::process::exit(0),
            "chdir" => env::set_current_dir("..").unwrap(),
            "child" => assert!(command("drop drop").status().unwrap().success()),
            #[cfg(unix)]
            "fork" => fork(|| current_thread().block_on(requeue(8))),
            #[cfg(unix)]
            "fork-exit" => fork(|| {
                let runtime = current_thread();
                runtime.block_on(requeue(8));
                std::process::exit(0);
            }),
            #[cfg(unix)]
            "crowd" => std::thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| fork(|| current_thread().block_on(requeue(2000))));
                }
            }),
            "say" => io::stdout().write_all(b"said\n").unwrap(),
            "save" => {
                Recorder::start(runtime.handle()).stop().save(env::var("TO").unwrap()).unwrap()
            }
            "pause" => wait_for_input(),
            "stall" => runtime.block_on(runtime.spawn(async { wait_for_input() })).unwrap(),
            #[cfg(unix)]
            "fork-dump" => fork(dump_on_a_signal),
            _ => unreachable!(),
        }
    }
}

fn wait_for_input() {
    _ = io::stdout().write_all(b"paused\n").and(io::stdin().read(&mut [0]));
}

/// Checks that `USR1` dumps a runtime that is made now, ahead of any other.
#[cfg(unix)]
fn dump_on_a_signal() {
    use std::io::BufRead;
    use std::os::fd::AsRawFd;

    let (runtime, (reader, writer)) = (current_thread(), io::pipe().unwrap());
    // SAFETY: both descriptors are open, and `RT_DUMP` has given the signal a handler.
    unsafe { (libc::dup2(writer.as_raw_fd(), 2), libc::raise(libc::SIGUSR1)) };
    let first = io::BufReader::new(reader).lines().next().unwrap().unwrap();
    assert!(first.starts_with(&format!("rt: dump of runtime {}:", runtime.handle().id())));
}

/// Runs `child` in a forked process, and waits for it.
#[cfg(unix)]
fn fork(child: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: no other thread holds a lock that the child takes, and `status` is writable.
    unsafe {
        match libc::fork() {
            0 => {
                child();
                libc::_exit(0)
            }
            pid => _ = libc::waitpid(pid, &mut status, 0),
        }
    }
    assert_eq!(status, 0);
}

fn command(steps: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "environment::program"]).env("STEPS", steps);
    command
}

/// An empty folder, which is also the program's home.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(name: &str) -> Self {
        let name = format!("trace-{name}-{}", std::process::id());
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    /// The program, to be run in this folder.
    pub fn command(&self, steps: &str, variables: &[(&str, &str)]) -> Command {
        let mut command = command(steps);
        command.env_remove("RT_PROFILE").env_remove("RT_TRACE").envs(variables.iter().copied());
        command.env("HOME", &self.0).env("USERPROFILE", &self.0).current_dir(&self.0);
        command
    }

    /// Returns the program's stderr.
    pub fn run(&self, steps: &str, variables: &[(&str, &str)]) -> String {
        let output = self.command(steps, variables).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Each file's name, and the number of polls in it.
    fn timelines(&self) -> String {
        let files = fs::read_dir(&self.0).unwrap().map(|file| {
            let (name, path) = file.map(|file| (file.file_name(), file.path())).unwrap();
            format!(
                "{}={}",
                name.display(),
                Json::parse(&fs::read(path).unwrap()).events("X").len()
            )
        });
        let mut files: Vec<_> = files.collect();
        files.sort();
        files.join(" ")
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn the_profile_is_switched_as_people_type_it() {
    let folder = Folder::new("switch");
    for value in ["1", "true", "TRUE", "Yes", "on", " 1\r", "\"1\""] {
        let stderr = folder.run("drop", &[("RT_PROFILE", value)]);
        assert!(stderr.contains("queued") && stderr.contains(file!()), "{value:?}: {stderr}");
    }
    for value in ["", "0", "false", "No", "OFF", "''"] {
        assert_eq!(folder.run("drop", &[("RT_PROFILE", value), ("RT_TRACE", value)]), "");
    }
    let stderr = folder.run("drop", &[("RT_PROFILE", "please")]);
    assert_eq!(stderr, "rt: RT_PROFILE is \"please\", so there is no profile: set it to 1 or 0\n");
    assert_eq!((folder.run("drop", &[]), folder.timelines()), Default::default());
}

#[test]
fn each_runtime_reports_once_however_it_ends() {
    let folder = Folder::new("several");
    let stderr = folder.run("keep drop exit", &[("RT_PROFILE", "1"), ("RT_TRACE", "run.json")]);
    assert_eq!(stderr.matches("rt: profile of runtime").count(), 3, "{stderr}");
    assert_eq!(folder.timelines(), "run.2.json=2 run.3.json=3 run.json=1");
}

#[test]
fn a_parent_and_its_children_leave_each_others_files_alone() {
    for (steps, files) in [
        ("child drop", "run.2.json=1 run.3.json=2 run.4.json=2 run.json=1"),
        #[cfg(unix)]
        ("fork fork-exit", "run.2.json=9 run.3.json=2 run.4.json=9 run.json=1"),
    ] {
        let folder = Folder::new("child");
        // The second run replaces the first one's files.
        for _ in 0..2 {
            folder.run(steps, &[("RT_TRACE", "run.json")]);
            assert_eq!(folder.timelines(), files);
        }
    }
}

#[test]
fn the_path_is_taken_as_it_was_meant() {
    for (value, name) in [("1", "rt-trace.json"), ("'~/a b'\r", "a b"), ("任务.json", "任务.json")]
    {
        let folder = Folder::new("paths");
        fs::write(folder.0.join(name), "an older and longer file".repeat(1000)).unwrap();
        let stderr = folder.run("chdir", &[("RT_TRACE", value)]);
        assert!(stderr.starts_with("rt: wrote the timeline to ") && stderr.contains(name));
        assert_eq!(folder.timelines(), format!("{name}=1"));
    }
}

#[test]
fn a_path_that_cannot_be_written_is_named_and_the_program_runs_on() {
    let folder = Folder::new("unwritable");
    for (path, cause) in [("no/run.json", "No such file"), (".", "Is a directory"), ("no/", "")] {
        // The words are the system's.
        let cause = if cfg!(unix) { cause } else { "" };
        let stderr = folder.run("drop drop", &[("RT_TRACE", path), ("RT_PROFILE", "1")]);
        let message = format!("rt: RT_TRACE: cannot write the timeline to {path:?}: {cause}");
        assert!(stderr.starts_with(&message), "{stderr}");
        assert_eq!(stderr.matches("rt: profile of runtime").count(), 2, "{stderr}");
    }
    assert_eq!(folder.timelines(), "");
}
