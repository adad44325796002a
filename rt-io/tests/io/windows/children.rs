//! Children, whose pipes are on the blocking pool and whose ends the system's thread pool waits for.

use std::io::{ErrorKind, Result};
use std::pin::pin;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use futures::future::try_join_all;
use rt_core::{Builder, is_rt_shutdown_err};
use rt_io::io::{AsyncReadExt, AsyncWriteExt};
use rt_io::process::{Child, ChildStdin, Command};
use windows_sys::Win32::System::Threading::{INFINITE, WaitForSingleObject};

use crate::isolation::ROLE;
use crate::probes::*;

/// The standard output is the test harness's, so this uses the standard error.
#[test]
#[ignore = "the other tests run it"]
fn copies_its_input_to_its_error() {
    if std::env::var_os(ROLE).is_some() {
        std::io::copy(&mut std::io::stdin(), &mut std::io::stderr()).unwrap();
    }
}

/// A child that runs until its input is closed.
fn echo() -> (Child, ChildStdin) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", "copies_its_input_to_its_error"]).env(ROLE, "echo");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let input = child.stdin.take().unwrap();
    (child, input)
}

#[test]
fn a_wait_holds_no_thread_of_the_pool_and_can_move_to_another_runtime_or_none() {
    let [runtime, other] = with_one_pool_thread();
    let _held = runtime.block_on(async { hold_pool() });
    let (mut children, inputs): (Vec<_>, Vec<_>) =
        runtime.block_on(async { (0..4).map(|_| echo()).unzip() });
    let probes = runtime.block_on(async {
        Vec::from_iter(children.iter_mut().map(|child| Probe::pending(pin!(child.wait()))))
    });
    drop(inputs);
    eventually(|| probes.iter().all(|probe| probe.is_woken()));
    let statuses = [
        runtime.block_on(try_join_all(children[..2].iter_mut().map(Child::wait))).unwrap()[1],
        other.block_on(children[2].wait()).unwrap(),
        block_on(children[3].wait()).unwrap(),
    ];
    assert!(statuses.iter().all(|status| status.success()));
    eventually(|| !probes.iter().any(Probe::is_held));
}

#[test]
fn a_dropped_child_gives_up_its_waker() {
    current_thread().block_on(async {
        let (mut child, _input) = echo();
        let probe = Probe::pending(pin!(child.wait()));
        assert!(probe.is_held());
        drop(child);
        assert!(!probe.is_held() && !probe.is_woken());
    });
}

#[test]
fn the_end_of_a_child_arrives_before_a_paused_clock_jumps() {
    let runtime = Builder::new_current_thread().start_paused(true).build().unwrap();
    runtime.block_on(async {
        for _ in 0..5 {
            let ((mut child, input), start) = (echo(), rt_time::Instant::now());
            let handle = child.raw_handle().unwrap();
            let limit = Duration::from_secs(1);
            let task = rt_core::spawn(async move { rt_time::timeout(limit, child.wait()).await });
            rt_core::yield_now().await;
            drop(input);
            // SAFETY: the task keeps the handle open, and cannot run meanwhile.
            unsafe { WaitForSingleObject(handle, INFINITE) };
            assert!(task.await.unwrap().unwrap().unwrap().success() && start.elapsed().is_zero());
        }
    });
}

#[test]
fn shutdown_fails_a_jobs_wait_and_read_and_is_held_up_by_no_tasks_read() {
    for runtime in both_flavours() {
        let [(mut child, _input), (mut other, _other_input)] =
            runtime.block_on(async { [echo(), echo()] });
        let (mut output, mut other_output) =
            (child.stderr.take().unwrap(), other.stderr.take().unwrap());
        assert!(runtime.block_on(async { poll_once(other_output.read_u8()) }).is_pending());
        let (report, reports) = mpsc::channel();
        let job = runtime.spawn_blocking(move || {
            let mut both = pin!(futures::future::join(child.wait(), output.read_u8()));
            assert!(poll_once(&mut both).is_pending());
            report.send(()).unwrap();
            let (status, byte) = block_on(both);
            [status.unwrap_err(), byte.unwrap_err()]
        });
        reports.recv().unwrap();
        drop(runtime);
        assert!(block_on(job).unwrap().iter().all(is_rt_shutdown_err));
    }
}

#[test]
fn a_shutdown_of_the_input_does_not_wait_for_a_child_that_is_stuck_writing() {
    let test = async {
        let ((child, mut input), bytes) = (echo(), vec![7; 1 << 20]);
        input.write_all(&bytes).await.and(input.shutdown().await)?;
        assert_fails(input.write_u8(0).await, ErrorKind::BrokenPipe);
        assert!(child.wait_with_output().await?.stderr == bytes);
        Result::Ok(())
    };
    current_thread().block_on(test).unwrap();
}

#[test]
fn an_output_that_was_read_from_can_still_be_passed_on() {
    let test = async {
        let (mut child, mut input) = echo();
        let mut output = child.stderr.take().unwrap();
        input.write_all(b"ab").await?;
        assert_eq!(output.read_u8().await?, b'a');
        drop(input);
        let rest = std::process::ChildStderr::from(output.into_owned_handle()?);
        assert_eq!(std::io::read_to_string(rest)?, "b");
        child.wait().await
    };
    assert!(current_thread().block_on(test).unwrap().success());
}
