//! A child's standard streams.

use std::io::ErrorKind::BrokenPipe;
use std::io::{IoSlice, Read, Result, Write};
#[cfg(unix)]
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::{cat, child, poll_once};

#[tokio::test]
#[cfg(unix)]
async fn shutdown_closes_the_input_and_what_follows_fails() -> Result<()> {
    let conversions: [fn(ChildStdin) -> Result<Stdio>; 2] =
        [TryInto::try_into, |input| input.into_owned_fd().map(Stdio::from)];
    for convert in conversions {
        let mut child = cat().spawn()?;
        let (mut input, slices) = (child.stdin.take().unwrap(), [IoSlice::new(b"a"); 2]);
        assert!(input.is_write_vectored() && input.write_vectored(&slices).await? == 2);
        input.shutdown().await?;
        assert_eq!(child.wait_with_output().await?.stdout, b"aa");

        input.flush().await.and(input.shutdown().await)?;
        assert!(catch_unwind(AssertUnwindSafe(|| input.as_raw_fd())).is_err());
        assert!(catch_unwind(AssertUnwindSafe(|| _ = input.as_fd())).is_err());
        let errors = [
            input.write(b"a").await.err(),
            input.write_vectored(&slices).await.err(),
            convert(input).err(),
        ];
        assert_eq!(errors.map(|error| error.unwrap().kind()), [BrokenPipe; 3]);
    }
    Ok(())
}

#[tokio::test]
async fn writing_to_a_child_that_has_ended_is_a_broken_pipe() -> Result<()> {
    let mut child = child("").stdin(Stdio::piped()).spawn()?;
    let mut input = child.stdin.take().unwrap();
    child.wait().await?;
    // More than a pipe holds, since another test's child may have the reading end for a moment.
    let written = input.write_all(&vec![0; 2 << 20]).await;
    assert_eq!(written.and(input.flush().await).unwrap_err().kind(), BrokenPipe);
    Ok(())
}

#[tokio::test]
async fn one_childs_output_becomes_anothers_blocking_input() -> Result<()> {
    let mut first = cat().spawn()?;
    let link: Stdio = first.stdout.take().unwrap().try_into()?;
    let mut second = cat().stdin(link).spawn()?;
    let (input, output) = (first.stdin.take().unwrap(), second.stdout.take().unwrap());
    #[cfg(unix)]
    let (input, output) = (input.into_owned_fd()?, output.into_owned_fd()?);
    #[cfg(windows)]
    let (input, output) = (input.into_owned_handle()?, output.into_owned_handle()?);
    let (mut input, mut output) =
        (std::process::ChildStdin::from(input), std::process::ChildStdout::from(output));
    for _ in 0..3 {
        input.write_all(b"a").and(output.read_exact(&mut [0]))?;
    }
    drop(input);
    assert!(first.wait().await?.success() && second.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn the_streams_of_a_std_child_become_asynchronous() -> Result<()> {
    let mut command = child("cat err=1").into_std();
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut output = ChildStdout::from_std(child.stdout.take().unwrap())?;
    let mut errors = ChildStderr::from_std(child.stderr.take().unwrap())?;
    assert!(poll_once(output.read_u8()).is_pending());
    ChildStdin::from_std(child.stdin.take().unwrap())?.write_all(b"a").await?;
    assert_eq!([output.read_u8().await?, errors.read_u8().await?], *b"ab");
    child.wait().map(drop)
}

#[tokio::test]
#[cfg(unix)]
async fn a_socket_serves_as_a_childs_stream() -> Result<()> {
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    let mut output = ChildStdout::from_std(OwnedFd::from(near).into())?;
    assert!(poll_once(output.read_u8()).is_pending());
    ChildStdin::from_std(OwnedFd::from(far).into())?.write_all(b"ab").await?;
    assert_eq!(output.read_to_end(&mut Vec::new()).await?, 2);
    Ok(())
}
