//! `RT_DUMP` and `RT_STALL`, in a program that knows nothing of them.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

use crate::environment::Folder;

/// Starts the program, which waits for its input to end.
fn start(steps: &str, variable: (&str, &str)) -> (Child, BufReader<ChildStderr>) {
    let mut command = Folder::new(variable.0).command(steps, &[variable]);
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut said = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    said.find(|line| line.as_ref().unwrap().ends_with("paused")).unwrap().unwrap();
    let errors = BufReader::new(child.stderr.take().unwrap());
    (child, errors)
}

/// Lets the program end, and gives the rest of its stderr.
fn finish((mut child, mut errors): (Child, BufReader<ChildStderr>)) -> String {
    let mut rest = String::new();
    drop(child.stdin.take());
    errors.read_to_string(&mut rest).unwrap();
    assert!(child.wait().unwrap().success(), "{rest}");
    rest
}

fn read_until(errors: &mut impl BufRead, start: &str) -> String {
    errors.lines().map(Result::unwrap).find(|line| line.starts_with(start)).unwrap()
}

#[test]
#[cfg(unix)]
fn any_signal_however_it_is_spelled_dumps_each_live_runtime_every_time() {
    let number = libc::SIGUSR2.to_string();
    for (value, signal) in [
        ("USR1", libc::SIGUSR1),
        ("1", libc::SIGUSR1),
        ("SIGQUIT", libc::SIGQUIT),
        (" \"sigusr2\"\r", libc::SIGUSR2),
        ("-hup", libc::SIGHUP),
        (&number, libc::SIGUSR2),
        #[cfg(target_os = "linux")]
        ("SIGRTMIN+2", libc::SIGRTMIN() + 2),
    ] {
        let (child, mut errors) = start("keep drop pause", ("RT_DUMP", value));
        for _ in 0..2 {
            // SAFETY: it only sends a signal, to our own child.
            assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
            let mut next = || read_until(&mut errors, "rt: ");
            assert_eq!(next(), "rt: dump of runtime 1: 0 tasks pending", "{value}");
            assert_eq!(next(), "rt: dump of runtime 3: 0 tasks pending", "{value}");
        }
        assert_eq!(finish((child, errors)), "");
    }
}

#[test]
#[cfg(unix)]
fn a_forked_child_dumps_its_own_runtimes_only() {
    let errors = Folder::new("fork-dump").run("keep fork-dump", &[("RT_DUMP", "USR1")]);
    assert_eq!(errors, "");
}

#[test]
fn a_bad_value_is_one_line_and_the_program_runs_on() {
    for (name, value, advice) in [
        #[cfg(unix)]
        ("RT_DUMP", "USR3", "such as USR1"),
        #[cfg(unix)]
        ("RT_DUMP", "KILL", "is fatal"),
        #[cfg(unix)]
        ("RT_DUMP", "segv", "is fatal"),
        #[cfg(unix)]
        ("RT_DUMP", "999", "no dumps"),
        #[cfg(windows)]
        ("RT_DUMP", "USR1", "call `Handle::dump`"),
        ("RT_STALL", "50", "such as 50ms"),
        ("RT_STALL", "-5ms", "such as 50ms"),
        ("RT_STALL", "soon", "such as 50ms"),
    ] {
        let errors = finish(start("drop drop pause", (name, value)));
        assert!(errors.starts_with(&format!("rt: {name} is {value:?}")), "{errors}");
        assert!(errors.contains(advice) && errors.lines().count() == 1, "{errors}");
    }
}

#[test]
fn a_threshold_however_it_is_spelled_reports_a_stall() {
    for value in ["20ms", "20 ms", "'20MS'\r", "0.02s", "20000us", "20000µs", "on"] {
        let (child, mut errors) = start("stall", ("RT_STALL", value));
        // On a busy machine the program's other polls may be reported too.
        while !read_until(&mut errors, "rt: ").starts_with("rt: task ") {}
        finish((child, errors));
    }
    assert_eq!(finish(start("stall", ("RT_STALL", "off"))), "");
}
