//! The standard streams when the process exits or forks.

use std::io::{Read, Write, pipe};
use std::os::fd::{AsRawFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rt_io::io::{AsyncReadExt, AsyncWriteExt, stderr, stdin, stdout};

use crate::isolation::*;
use crate::probes::*;

/// Runs `test` in a forked child, which must pass.
pub fn in_a_fork(test: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the child never returns from here, and `status` is valid.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(test)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0);
}

pub fn redirect(standard: RawFd, to: &impl AsRawFd) {
    // SAFETY: the process is this test's own.
    assert_eq!(unsafe { libc::dup2(to.as_raw_fd(), standard) }, standard);
}

#[test]
fn an_exit_writes_what_was_accepted_though_no_job_has_run() {
    let text = "a line\n".repeat(100_000);
    let Some(_) = own_process() else {
        let [runtime, _] = with_one_pool_thread();
        let held = runtime.block_on(async {
            let held = hold_pool();
            stderr().write_all(text.as_bytes()).await.unwrap();
            stdout().write_all(b"last words").await.unwrap();
            held
        });
        std::mem::forget(held);
        if std::env::var(ROLE).unwrap() == "exit" {
            let _locks = (std::io::stdout().lock(), std::io::stderr().lock());
            std::process::exit(0);
        }
        return runtime.shutdown_background();
    };
    for role in ["exit", "return"] {
        let output = copy(role).output().unwrap();
        assert!(output.stderr == text.as_bytes() && output.status.success(), "{role}");
        assert!(output.stdout.ends_with(b"last words"), "{role}");
    }
}

#[test]
fn a_stream_that_nobody_reads_does_not_prevent_an_exit() {
    let Some(mut command) = own_process() else {
        let runtime = current_thread();
        runtime.block_on(stderr().write_all(&vec![0; 2 << 20])).unwrap();
        return runtime.shutdown_background();
    };
    assert!(command.spawn().unwrap().wait().unwrap().success());
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(rt_qemu, ignore = "QEMU crashes if a forked child starts a thread")]
fn a_child_forked_beside_a_waiting_read_and_write_has_streams_of_its_own() {
    alone(|| {
        let ((silent, mut speaker), (mut listener, full)) = (pipe().unwrap(), pipe().unwrap());
        redirect(0, &silent);
        redirect(2, &full);
        let (runtime, mut input, mut output) = (current_thread(), stdin(), stderr());
        assert!(poll_once(input.read_u8()).is_pending());
        eventually(|| {
            let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            let mut states = threads.flat_map(|it| std::fs::read_to_string(it.path().join("stat")));
            states.any(|state| state.contains("(rt-stdin) S"))
        });
        runtime.block_on(output.write_all(&vec![7; 2 << 20])).unwrap();
        listener.read_exact(&mut [0]).unwrap();

        in_a_fork(|| {
            let ((source, mut feed), (mut got, sink)) = (pipe().unwrap(), pipe().unwrap());
            redirect(0, &source);
            redirect(2, &sink);
            feed.write_all(b"ab").unwrap();
            current_thread().block_on(async {
                stderr().write_u8(stdin().read_u8().await.unwrap()).await.unwrap();
                output.write_u8(input.read_u8().await.unwrap()).await.unwrap();
                output.flush().await.unwrap();
            });
            let mut bytes = [0; 9];
            assert_eq!((got.read(&mut bytes).unwrap(), &bytes[..2]), (2, &b"ab"[..]));
        });

        speaker.write_all(b"c").unwrap();
        assert_eq!(block_on(input.read_u8()).unwrap(), b'c');
        listener.read_exact(&mut vec![0; (2 << 20) - 1]).unwrap();
        runtime.block_on(output.flush()).unwrap();
    });
}
