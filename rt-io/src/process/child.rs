//! [`Child`].

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io::Result;
use std::pin::{Pin, pin};
use std::process::{ExitStatus, Output};
use std::task::{Context, Poll, ready};

use super::{ChildStderr, ChildStdin, ChildStdout};
use crate::io::{AsyncRead, AsyncReadExt};
use crate::sys::process::{self as sys, ExitWatch};

/// A child process, from [`Command::spawn`](super::Command::spawn).
///
/// Dropping it lets the child run on, unless [`kill_on_drop`](super::Command::kill_on_drop) was
/// set. The child is reaped in the background when it ends.
#[derive(Debug)]
pub struct Child {
    /// The child's standard input, if it was piped. `take` it to use it while waiting.
    pub stdin: Option<ChildStdin>,
    /// The child's standard output, if it was piped.
    pub stdout: Option<ChildStdout>,
    /// The child's standard error, if it was piped.
    pub stderr: Option<ChildStderr>,
    process: ChildProcess,
}

/// Separate from `Child`, since a field cannot be moved out of a type that has a destructor.
#[derive(Debug)]
struct ChildProcess {
    /// `None` only in the destructor.
    std: Option<std::process::Child>,
    watch: Option<ExitWatch>,
    /// Once it has been reaped.
    status: Option<ExitStatus>,
    kill_on_drop: bool,
}

impl ChildProcess {
    fn std(&mut self) -> &mut std::process::Child {
        self.std.as_mut().expect("not dropped")
    }

    fn running(&self) -> Option<&std::process::Child> {
        self.std.as_ref().filter(|_| self.status.is_none())
    }

    fn reaped(&mut self, status: ExitStatus) -> ExitStatus {
        self.watch = None;
        *self.status.insert(status)
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        // First, as it may use the handle of the child.
        self.watch = None;
        if let Some(mut std) = self.std.take().filter(|_| self.status.is_none()) {
            if self.kill_on_drop {
                // It fails only for a child that has become another user's, and nobody is left to tell.
                let _ = std.kill();
            }
            sys::abandon(std);
        }
    }
}

impl Child {
    pub(super) fn new(mut std: std::process::Child, kill_on_drop: bool) -> Result<Self> {
        let (stdin, stdout, stderr) = (std.stdin.take(), std.stdout.take(), std.stderr.take());
        // The caller never learns of a child whose pipes cannot be watched, so that one is killed.
        let mut process =
            ChildProcess { std: Some(std), watch: None, status: None, kill_on_drop: true };
        let stdin = stdin.map(ChildStdin::from_pipe).transpose()?;
        let stdout = stdout.map(ChildStdout::from_pipe).transpose()?;
        let stderr = stderr.map(ChildStderr::from_pipe).transpose()?;
        process.kill_on_drop = kill_on_drop;
        Ok(Self { stdin, stdout, stderr, process })
    }

    /// The process id, until the exit status has been collected. After that it may be another's.
    pub fn id(&self) -> Option<u32> {
        self.process.running().map(|std| std.id())
    }

    /// The process's handle, until the exit status has been collected.
    #[cfg(windows)]
    pub fn raw_handle(&self) -> Option<std::os::windows::io::RawHandle> {
        self.process.running().map(std::os::windows::io::AsRawHandle::as_raw_handle)
    }

    /// Kills the child, with `SIGKILL` or `TerminateProcess`, and does not wait. It succeeds, doing
    /// nothing, if the child has ended.
    pub fn start_kill(&mut self) -> Result<()> {
        self.process.std().kill()
    }

    /// Kills the child, and waits for it to end. Cancel-safe, though its first poll kills.
    pub async fn kill(&mut self) -> Result<()> {
        self.start_kill()?;
        self.wait().await.map(drop)
    }

    /// Closes [`stdin`](Self::stdin), if it is still here, and waits for the child to end. Later
    /// calls give the same status.
    ///
    /// Cancel-safe: the status is kept for the next call.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        self.stdin = None;
        let ChildProcess { std, watch, .. } = &mut self.process;
        let status = sys::wait(std.as_mut().expect("not dropped"), watch).await?;
        Ok(self.process.reaped(status))
    }

    /// The exit status, if the child has ended. It leaves [`stdin`](Self::stdin) open.
    pub fn try_wait(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.process.std().try_wait()?.map(|status| self.process.reaped(status)))
    }

    /// Closes [`stdin`](Self::stdin), reads both piped outputs to their ends, and waits for the
    /// child to end. An output that was not piped is empty.
    ///
    /// Not cancel-safe: dropping it drops the `Child`, and what was read.
    pub async fn wait_with_output(mut self) -> Result<Output> {
        self.stdin = None;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        {
            // Both at once, or a child that fills one pipe would never close the other.
            let mut out = pin!(Some(drain(self.stdout.take(), &mut stdout)));
            let mut err = pin!(Some(drain(self.stderr.take(), &mut stderr)));
            poll_fn(|cx| {
                let out = poll_unless_done(out.as_mut(), cx)?;
                let err =
                    rt_task::budget::with_at_least_one(|| poll_unless_done(err.as_mut(), cx))?;
                ready!(out);
                err.map(Result::Ok)
            })
            .await?;
        }
        Ok(Output { status: self.wait().await?, stdout, stderr })
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> Result<()> {
    match pipe {
        Some(mut pipe) => pipe.read_to_end(bytes).await.map(drop),
        None => Ok(()),
    }
}

fn poll_unless_done(
    mut future: Pin<&mut Option<impl Future<Output = Result<()>>>>,
    cx: &mut Context<'_>,
) -> Poll<Result<()>> {
    if let Some(running) = future.as_mut().as_pin_mut() {
        ready!(running.poll(cx))?;
        future.set(None);
    }
    Poll::Ready(Ok(()))
}
