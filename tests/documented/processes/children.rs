//! Waiting for, killing and dropping a child.

use std::io::Result;
#[cfg(unix)]
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{cat, child, poll_once};

/// Whether it is running, or is a zombie. Windows has no zombies to look for.
#[cfg(unix)]
fn exists(pid: u32) -> bool {
    // SAFETY: the call takes no pointer, and with 0 sends no signal.
    unsafe { libc::kill(pid as i32, 0) == 0 }
}

#[cfg(unix)]
async fn reaped(pid: u32) {
    while exists(pid) {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test]
async fn wait_closes_the_input_and_repeats_its_answer() -> Result<()> {
    let mut child = child("cat exit=3").stdin(Stdio::piped()).spawn()?;
    assert!(child.try_wait()?.is_none() && child.stdin.is_some() && child.id().is_some());
    assert!(child.stdout.is_none() && child.stderr.is_none());
    let status = child.wait().await?;
    assert!(status.code() == Some(3) && child.stdin.is_none() && child.id().is_none());
    child.start_kill().and(child.kill().await)?;
    assert_eq!((child.wait().await?, child.try_wait()?), (status, Some(status)));
    Ok(())
}

#[tokio::test]
async fn a_dropped_wait_loses_nothing_and_try_wait_reaps() -> Result<()> {
    for by_trying in [false, true] {
        let mut child = cat().spawn()?;
        let (pid, input) = (child.id().unwrap(), child.stdin.take());
        assert!(poll_once(child.wait()).is_pending() && poll_once(child.wait()).is_pending());
        drop(input);
        while by_trying && child.try_wait()?.is_none() {
            tokio::task::yield_now().await;
        }
        assert_eq!(child.id().is_none(), by_trying);
        assert!(child.wait().await?.success());
        #[cfg(unix)]
        assert!(!exists(pid));
    }
    Ok(())
}

#[tokio::test]
async fn kill_waits_and_start_kill_does_not() -> Result<()> {
    let (mut first, mut second) = (cat().spawn()?, cat().spawn()?);
    first.kill().await.and(second.start_kill())?;
    assert!(first.id().is_none() && second.id().is_some());
    let statuses = [first.try_wait()?.unwrap(), second.wait().await?];
    #[cfg(unix)]
    assert_eq!(statuses.each_ref().map(ExitStatusExt::signal), [Some(libc::SIGKILL); 2]);
    #[cfg(windows)]
    assert_eq!(statuses.map(|status| status.code()), [Some(1); 2]);
    Ok(())
}

#[tokio::test]
async fn wait_with_output_closes_the_input_and_drains_both_pipes_that_there_are() -> Result<()> {
    let mut command = child("cat err=99999 out=70000 err=99999 out=70000");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    for (stderr, length) in [(Stdio::piped(), 199_998), (Stdio::null(), 0)] {
        let output = command.stderr(stderr).spawn()?.wait_with_output().await?;
        assert_eq!((output.stdout.len(), output.stderr.len()), (140_000, length));
    }
    Ok(())
}

#[tokio::test]
async fn a_dropped_child_runs_on_unless_it_is_to_be_killed_and_is_reaped() -> Result<()> {
    for kill_on_drop in [false, true] {
        let mut child = cat().kill_on_drop(kill_on_drop).spawn()?;
        let (pid, mut input, mut output) =
            (child.id().unwrap(), child.stdin.take().unwrap(), child.stdout.take().unwrap());
        drop(child);
        if !kill_on_drop {
            input.write_u8(1).await?;
            drop(input);
        }
        assert_eq!(output.read_to_end(&mut Vec::new()).await?, usize::from(!kill_on_drop));
        #[cfg(unix)]
        reaped(pid).await;
    }
    Ok(())
}

#[tokio::test]
#[cfg(unix)]
async fn dropping_the_future_of_status_or_output_kills_if_asked() -> Result<()> {
    for by_status in [false, true] {
        // The child's input is a socket, so its end shows here.
        let (mut ours, theirs) = tokio::net::UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let mut command = cat();
        command.stdin(std::os::fd::OwnedFd::from(theirs)).kill_on_drop(true);
        let is_pending = if by_status {
            poll_once(command.status()).is_pending()
        } else {
            poll_once(command.output()).is_pending()
        };
        drop(command);
        assert!(is_pending && ours.read(&mut [0]).await? == 0);
    }
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_child_whose_pipes_cannot_be_set_up_is_a_shutdown_error() -> Result<()> {
    let handle = tokio::runtime::Runtime::new()?.handle().clone();
    let _context = handle.enter();
    assert!(tokio::runtime::is_rt_shutdown_err(&cat().spawn().unwrap_err()));
    Ok(())
}

#[cfg(windows)]
#[tokio::test]
async fn the_handle_is_there_until_the_status_is_collected() -> Result<()> {
    let mut child = cat().spawn()?;
    let handle = child.raw_handle().unwrap();
    // SAFETY: the handle is open.
    let id = unsafe { windows_sys::Win32::System::Threading::GetProcessId(handle) };
    assert_eq!(Some(id), child.id());
    assert!(child.wait().await?.success() && child.raw_handle().is_none());
    Ok(())
}
