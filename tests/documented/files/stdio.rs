//! The standard streams. A test that uses them runs in a process whose streams are pipes.

use std::io::{ErrorKind, IoSlice, Result, Write};
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd};
use std::process::{Command, Output, Stdio};

use tokio::io::{self, AsyncReadExt, AsyncWrite, AsyncWriteExt, stderr, stdin, stdout};

use crate::setup::*;

/// Runs `program` in a copy of the calling test. That copy ends when its runtime has, with no flush.
fn run(input: &'static [u8], program: impl Future<Output = Result<()>>) -> Output {
    const ROLE: &str = "DOCUMENTED_STDIO_CHILD";
    if std::env::var_os(ROLE).is_some() {
        tokio::runtime::Runtime::new().unwrap().block_on(program).unwrap();
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(0) }
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env(ROLE, "");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

#[test]
#[cfg(unix)]
fn handles_name_their_descriptors_and_need_no_runtime() {
    fn numbers(stream: impl AsFd + AsRawFd + std::fmt::Debug + Send + Sync + Unpin) -> [i32; 2] {
        [stream.as_raw_fd(), stream.as_fd().as_raw_fd()]
    }
    assert_eq!([numbers(stdin()), numbers(stdout()), numbers(stderr())], [[0; 2], [1; 2], [2; 2]]);
    assert!(!stdout().is_write_vectored() && !stderr().is_write_vectored());
}

#[test]
fn piped_input_is_read_to_its_end_though_reads_are_cancelled() {
    let output = run(b"one\ntwo", async {
        let (mut input, mut text) = (stdin(), Vec::new());
        let _ = poll_once(input.read_buf(&mut text))?;
        stderr().write_all(&text).await?;
        assert_eq!(input.read(&mut []).await?, 0);
        io::copy(&mut input, &mut stdout()).await?;
        assert_eq!(input.read(&mut [0]).await?, 0);
        Ok(())
    });
    // The first read may have ended at once, and then it took everything.
    assert!([output.stdout, output.stderr].concat().ends_with(b"one\ntwo"));
}

#[test]
fn a_shutdown_waits_for_the_write_of_a_dropped_handle() {
    let output = run(b"", async {
        stdout().write_all(b"a line\n").await?;
        stderr().write_all(&vec![7; 1 << 20]).await
    });
    assert!(output.stdout.ends_with(b"a line\n") && output.stderr == vec![7; 1 << 20]);
}

#[test]
fn one_handle_keeps_its_order_and_works_after_shutdown() {
    let output = run(b"", async {
        let mut output = stdout();
        for byte in 0..=255 {
            output.write_u8(byte).await?;
        }
        output.shutdown().await?;
        assert_eq!(output.write(&[]).await?, 0);
        assert_eq!(output.write_vectored(&[&b""[..], b"!"].map(IoSlice::new)).await?, 1);
        output.flush().await
    });
    assert!(output.stdout.ends_with(&(0..=255).chain(*b"!").collect::<Vec<u8>>()));
}

#[test]
fn each_of_many_concurrent_writes_is_intact() {
    const LEN: usize = 100_000;
    let output = run(b"", async {
        let write = |byte| tokio::spawn(async move { stderr().write(&[byte; LEN]).await.unwrap() });
        assert_eq!(futures::future::try_join_all((0..40).map(write)).await?, [LEN; 40]);
        Ok(())
    });
    let runs: Vec<_> = output.stderr.chunk_by(u8::eq).map(<[u8]>::len).collect();
    assert_eq!(runs, [LEN; 40]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_flush_gives_a_writes_error() {
    run(b"", async {
        let full = std::fs::File::create("/dev/full")?;
        // SAFETY: the process is this test's own.
        assert_eq!(unsafe { libc::dup2(full.as_raw_fd(), 1) }, 1);
        let mut output = stdout();
        output.write_all(b"a line\n").await?;
        fails(output.flush().await, ErrorKind::StorageFull);
        Ok(())
    });
}
