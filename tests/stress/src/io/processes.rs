//! Children that are fed, read, killed and dropped.
//!
//! One that lasts is a `cat` of a pipe from this process, so none outlives a failure.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::sleep;

use super::notes::{Bytes, one_of, outcome};
use super::{ON_RT, random_bytes};
use crate::plan::spread;

pub async fn play(mut rng: Rng) {
    let rng = &mut rng;
    for _ in 0..rng.u32(1..5) {
        one_of!(rng, outcome, {
            3 => script(rng).output().await.map(describe),
            1 => script(rng).stdout(Stdio::null()).stderr(Stdio::null()).status().await,
            4 => pipeline(rng).await,
            2 => kill(rng).await,
            2 => abandon(rng).await,
            1 => write_after_exit().await,
            1 => crowd(rng).await,
            1 => output_on_a_socket(rng).await,
            1 => Command::new("/no/such/program").spawn().map(drop),
            1 => Command::new("/").output().await.map(describe),
            1 => cat().current_dir("/no/such/directory").status().await,
        });
    }
}

fn cat() -> Command {
    let mut cat = Command::new("cat");
    cat.stdin(Stdio::piped()).stdout(Stdio::piped());
    cat
}

fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).stdin(Stdio::null());
    shell
}

/// Fills either stream first, with more than a pipe holds at times, and exits or is killed.
fn script(rng: &mut Rng) -> Command {
    let [first, second] = if rng.bool() { [1, 2] } else { [2, 1] };
    let end = if rng.u8(..4) == 0 { "kill -9 $$".into() } else { format!("exit {}", rng.u8(..)) };
    let widths = [(); 2].map(|()| spread(rng, 18).to_string());
    let fill = format!("printf %$1s \"$WORD\" >&{first}; printf %$2s \"$PWD\" >&{second}");
    let mut command = shell(&format!("{fill}; {end}"));
    command.arg("script").args(widths).env("WORD", rng.u32(..).to_string()).current_dir("/");
    command
}

fn describe(output: Output) -> (ExitStatus, [Bytes<Vec<u8>>; 2]) {
    (output.status, [output.stdout, output.stderr].map(Bytes))
}

/// Sends bytes through one `cat` or several.
async fn pipeline(rng: &mut Rng) -> io::Result<(Bytes<Vec<u8>>, Vec<ExitStatus>)> {
    let mut children = vec![cat().spawn()?];
    for index in 0..rng.usize(..3) {
        let input: Stdio = children[index].stdout.take().unwrap().try_into()?;
        children.push(cat().stdin(input).spawn()?);
    }
    let (sent, shut_down) = (random_bytes(rng, 19), rng.bool());
    let mut input = children[0].stdin.take().unwrap();
    let write = async {
        input.write_all(&sent).await?;
        if shut_down {
            input.shutdown().await?;
        }
        // Only on rt does `shutdown` close a pipe.
        Ok((shut_down && ON_RT).then_some(input))
    };
    let last = children.pop().unwrap();
    let (_kept, output) = tokio::try_join!(write, last.wait_with_output())?;
    assert!(output.stdout == sent, "a pipeline changed its bytes");
    let mut statuses = vec![output.status];
    for mut child in children {
        statuses.push(child.wait().await?);
    }
    Ok((Bytes(output.stdout), statuses))
}

async fn kill(rng: &mut Rng) -> io::Result<(ExitStatus, Option<ExitStatus>, Option<u32>)> {
    let mut child = cat().spawn()?;
    // Taken, or `wait` would close it.
    let _input = child.stdin.take();
    assert!(child.try_wait()?.is_none() && child.id().is_some());
    if rng.bool() {
        assert!(child.wait().now_or_never().is_none());
    }
    one_of!(rng, outcome, {
        1 => child.kill().await,
        1 => child.start_kill(),
    });
    let status = wait(rng, &mut child).await?;
    one_of!(rng, outcome, {
        1 => child.kill().await,
        1 => child.start_kill(),
        1 => child.wait().await,
    });
    Ok((status, child.try_wait()?, child.id()))
}

async fn wait(rng: &mut Rng, child: &mut Child) -> io::Result<ExitStatus> {
    match rng.u8(..3) {
        0 => child.wait().await,
        way => loop {
            let status = match way {
                1 => child.try_wait()?,
                _ => child.wait().now_or_never().transpose()?,
            };
            match status {
                Some(status) => return Ok(status),
                None => sleep(Duration::from_millis(1)).await,
            }
        },
    }
}

/// Drops a running child, which then either is dead or goes on working.
async fn abandon(rng: &mut Rng) -> io::Result<Bytes<Vec<u8>>> {
    let killed = rng.bool();
    let mut child = cat().kill_on_drop(killed).spawn()?;
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let entry = format!("/proc/{}", child.id().unwrap());
    drop(child);
    if !killed {
        input.write_all(b"still here").await?;
    }
    let (_kept, mut bytes) = (killed.then_some(input), Vec::new());
    output.read_to_end(&mut bytes).await?;
    // Only rt promises to reap it.
    while ON_RT && Path::new(&entry).exists() {
        sleep(Duration::from_millis(1)).await;
    }
    Ok(Bytes(bytes))
}

async fn write_after_exit() -> io::Result<usize> {
    let mut child = shell("exit").stdin(Stdio::piped()).spawn()?;
    let mut input = child.stdin.take().unwrap();
    child.wait().await?;
    input.write(b"unread").await
}

/// Each of several tasks waits for a child, and gets the status of its own.
async fn crowd(rng: &mut Rng) -> io::Result<Vec<Option<i32>>> {
    let start = |code| tokio::spawn(shell(&format!("exit {code}")).status());
    let tasks: Vec<_> = (0..rng.u8(2..8)).map(start).collect();
    let mut codes = Vec::new();
    for task in tasks {
        codes.push(task.await??.code());
    }
    Ok(codes)
}

async fn output_on_a_socket(rng: &mut Rng) -> io::Result<(Bytes<Vec<u8>>, ExitStatus)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut child = script(rng).stdout(OwnedFd::from(theirs)).stderr(Stdio::null()).spawn()?;
    let mut bytes = Vec::new();
    ChildStdout::from_std(OwnedFd::from(ours).into())?.read_to_end(&mut bytes).await?;
    Ok((Bytes(bytes), child.wait().await?))
}
