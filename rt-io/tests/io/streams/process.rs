//! Child processes.

use std::io::{ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::process::Command;

use crate::isolation::*;
use crate::probes::*;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[test]
fn a_child_gets_its_settings_and_gives_its_status_and_output() {
    for runtime in both_flavours() {
        let mut command =
            shell(r#"printf '%s|' "$0" "$1" "$A" "$B" "$C" "$PWD"; printf oops >&2; exit 3"#);
        command.arg("name").arg("$(not run); *").current_dir("/").env("A", "a");
        command.envs([("B", "b"), ("C", "c")]).env_remove("C").stdout(Stdio::null());
        let output = runtime.block_on(async { command.output().await }).unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "name|$(not run); *|a|b||/|");
        assert_eq!((&*output.stderr, output.status.code()), (&b"oops"[..], Some(3)));
        runtime.block_on(async {
            // Under QEMU, `posix_spawn` does not report a failure to start.
            if !cfg!(rt_qemu) {
                assert_fails(Command::new("/no/such/program").status().await, ErrorKind::NotFound);
            }
            assert!(Command::new("cat").stdin(Stdio::piped()).status().await.unwrap().success());
        });
    }
}

#[test]
fn both_outputs_are_drained_at_once() {
    let script = "for _ in 1 2; do head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; done";
    let output = current_thread().block_on(async { shell(script).output().await }).unwrap();
    assert_eq!((output.stdout.len(), output.stderr.len()), (400_000, 600_000));
}

#[test]
fn children_make_a_pipeline() {
    current_thread().block_on(async {
        let mut first = shell("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let link: Stdio = first.stdout.take().unwrap().try_into().unwrap();
        let mut second = shell("tr a b").stdin(link).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut got) = (second.stdout.take().unwrap(), Vec::new());
        let feed = async {
            first.stdin.as_mut().unwrap().write_all(&vec![b'a'; 1 << 20]).await?;
            first.wait().await
        };
        futures::future::try_join(feed, output.read_to_end(&mut got)).await.unwrap();
        assert!(got == vec![b'b'; 1 << 20] && second.wait().await.unwrap().success());
    });
}

#[test]
fn a_wait_can_be_dropped_repeated_and_finished_on_another_runtime() {
    let (mut child, input) = current_thread().block_on(async {
        let (mut child, input) = lingering(false);
        assert!(poll_once(child.wait()).is_pending() && poll_once(child.wait()).is_pending());
        (child, input)
    });
    assert!(child.try_wait().unwrap().is_none() && child.id().is_some());
    current_thread().block_on(async {
        assert!(poll_once(child.wait()).is_pending());
        drop(input);
        assert!(child.wait().await.unwrap().success());
        child.kill().await.unwrap();
        assert!(child.wait().await.unwrap().success() && child.id().is_none());
    });
    assert_eq!(completions_in_one_poll(|| poll_once(child.wait()).is_ready()), 128);
}

#[test]
fn kill_ends_a_child_and_reaps_it() {
    current_thread().block_on(async {
        let (mut child, _input) = lingering(false);
        let pid = child.id().unwrap();
        child.kill().await.unwrap();
        assert!(!exists(pid));
        assert_eq!(child.try_wait().unwrap().unwrap().signal(), Some(libc::SIGKILL));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn dropped_children_leave_no_zombie_thread_descriptor_or_handler_even_after_a_shutdown() {
    alone(|| {
        prepare_for_children();
        let census = || (running_threads(), open_descriptors(), handled());
        let before = census();
        for runtime in 0..2 {
            let runtime = both_flavours().into_iter().nth(runtime).unwrap();
            let drop_child = |kill| {
                let (child, input) = lingering(kill);
                (child.id().unwrap(), input)
            };
            let [killed, spared] =
                runtime.block_on(async { [true, false].map(|kill| [kill; 10].map(drop_child)) });
            drop(runtime);
            eventually(|| killed.iter().all(|&(pid, _)| !exists(pid)));
            for (pid, input) in spared {
                assert!(exists(pid));
                drop(input);
                eventually(|| !exists(pid));
            }
        }
        eventually(|| census() == before);
    });
}

#[test]
fn a_child_is_awaited_outside_any_runtime_whatever_became_of_its_own() {
    alone(|| {
        for waited_before in [false, true] {
            let (mut child, input) = current_thread().block_on(async {
                let (mut child, input) = lingering(false);
                assert!(!waited_before || poll_once(child.wait()).is_pending());
                (child, input)
            });
            let mut wait = std::pin::pin!(child.wait());
            assert!(poll_once(&mut wait).is_pending());
            drop(input);
            assert!(block_on(wait).unwrap().success());
        }
    });
}

fn block(number: libc::c_int) {
    // SAFETY: the set is valid, and these calls are async-signal-safe.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, number);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(rt_qemu, ignore = "QEMU cannot block the last signal")]
fn a_child_starts_with_no_signal_blocked_but_those_that_its_hook_blocks() {
    fn mask(mut status: impl Read) -> u64 {
        let text = std::io::read_to_string(&mut status).unwrap();
        let hex = text.lines().find_map(|line| line.strip_prefix("SigBlk:")).unwrap();
        u64::from_str_radix(hex.trim(), 16).unwrap()
    }
    let test = async {
        let mut command = Command::new("cat");
        command.arg("/proc/self/status");
        assert_eq!(mask(&*command.output().await.unwrap().stdout), 0);
        block(libc::SIGRTMAX());
        assert_eq!(mask(&*command.output().await.unwrap().stdout), 0);
        assert_ne!(mask(std::fs::File::open("/proc/thread-self/status").unwrap()), 0);
        let mut command = Command::new("cat");
        let hook = || {
            block(libc::SIGHUP);
            Ok(())
        };
        // SAFETY: `block` is async-signal-safe.
        unsafe { command.arg("/proc/self/status").pre_exec(hook) };
        assert_eq!(mask(&*command.output().await.unwrap().stdout), 1);
    };
    std::thread::spawn(|| current_thread().block_on(test)).join().unwrap();
}

#[test]
#[should_panic = "runtime"]
fn spawning_needs_a_runtime() {
    let _ = Command::new("true").spawn();
}

#[test]
fn many_dropped_children_leave_the_program_its_descriptors() {
    alone(|| {
        let (runtime, (input, keep_alive)) = (current_thread(), std::io::pipe().unwrap());
        let (_context, before) = (runtime.enter(), open_descriptors());
        let spawn = || Command::new("cat").stdin(input.try_clone().unwrap()).spawn().unwrap();
        let pids: Vec<_> = (0..100).map(|_| spawn().id().unwrap()).collect();
        // Children are watched in order, so once this one is reaped the others have their watches.
        let (last, its_input) = lingering(false);
        let pid = last.id().unwrap();
        drop(last);
        drop(its_input);
        eventually(|| !exists(pid));
        assert!(open_descriptors() < before + 50);
        drop(keep_alive);
        eventually(|| pids.iter().all(|&pid| !exists(pid)));
    });
}
