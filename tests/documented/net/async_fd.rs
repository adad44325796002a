//! `AsyncFd` and its guards.

use std::error::Error;
use std::future::poll_fn;
use std::io::ErrorKind::{AlreadyExists, WouldBlock};
use std::io::{Read, Result, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::pin::pin;

use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, Ready};
use tokio::task::yield_now;

use crate::probes::*;

const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

fn pair() -> Result<(AsyncFd<UnixStream>, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    // SAFETY: the stream owns its one descriptor, and is never replaced.
    Ok((unsafe { AsyncFd::register(ours) }?, theirs))
}

#[tokio::test]
async fn readiness_lasts_until_a_guard_clears_it() -> Result<()> {
    let (mut fd, mut peer) = pair()?;
    peer.write_all(b"a")?;
    fd.readable().await?.retain_ready();
    drop(fd.readable_mut().await?);
    let mut guard = fd.ready(BOTH).await?;
    assert_eq!(guard.ready(), Ready::READABLE | Ready::WRITABLE);
    guard.clear_ready_matching(Ready::READABLE);
    assert_eq!(guard.ready(), Ready::WRITABLE);
    assert!(poll_once(fd.readable()).is_pending() && poll_once(fd.writable()).is_ready());
    let mut guard = fd.ready_mut(BOTH).await?;
    guard.clear_ready();
    assert_eq!(guard.ready(), Ready::EMPTY);
    assert!(poll_once(fd.writable_mut()).is_pending());
    Ok(())
}

#[tokio::test]
async fn a_guard_clears_no_later_event_however_many_there_were() -> Result<()> {
    for events in [1, 255, 256, 257] {
        let (fd, mut peer) = pair()?;
        peer.write_all(b"a")?;
        let mut old = fd.readable().await?;
        for _ in 0..events {
            fd.get_ref().read_exact(&mut [0]).and(peer.write_all(b"a"))?;
            yield_now().await;
        }
        old.clear_ready();
        assert!(poll_once(fd.readable()).is_ready());
    }
    Ok(())
}

#[tokio::test]
async fn clearing_after_a_short_read_does_not_hide_the_end() -> Result<()> {
    let (fd, mut peer) = pair()?;
    peer.write_all(b"a").map(|()| drop(peer))?;
    for count in [1, 0, 0] {
        let mut guard = fd.readable().await?;
        assert!(guard.ready().is_read_closed());
        assert_eq!(guard.get_inner().read(&mut [0; 8])?, count);
        guard.clear_ready();
        assert_eq!(guard.ready(), Ready::EMPTY);
    }
    Ok(())
}

#[tokio::test]
async fn a_guards_try_io_clears_readiness_only_if_it_blocks() -> Result<()> {
    let (mut fd, mut peer) = pair()?;
    peer.write_all(b"a")?;
    let mut guard = poll_fn(|cx| fd.poll_read_ready(cx)).await?;
    assert!(guard.try_io::<()>(|_| Err(AlreadyExists.into())).unwrap().is_err());
    assert_eq!(guard.try_io(|fd| fd.get_ref().read(&mut [0; 8])).unwrap()?, 1);
    assert_eq!(guard.get_ref().as_raw_fd(), guard.get_inner().as_raw_fd());
    let mut guard = fd.readable_mut().await?;
    assert!(guard.try_io(|fd| fd.get_mut().read(&mut [0])).is_err() && guard.ready().is_empty());
    assert_fails(guard.get_inner_mut().read(&mut [0]), WouldBlock);
    assert!(poll_once(guard.get_mut().readable()).is_pending());
    Ok(())
}

#[tokio::test]
async fn a_closure_runs_only_when_ready_and_is_repeated_while_it_blocks() -> Result<()> {
    let (mut fd, mut peer) = pair()?;
    assert_fails(fd.try_io::<()>(Interest::READABLE, |_| panic!("it is not ready")), WouldBlock);
    peer.write_all(b"ab")?;
    yield_now().await;
    assert_eq!(fd.try_io_mut(Interest::READABLE, |io| io.read(&mut [0]))?, 1);
    assert_eq!(fd.async_io_mut(Interest::READABLE, |io| io.read(&mut [0])).await?, 1);
    let mut read = pin!(fd.async_io(Interest::READABLE, |mut io| io.read(&mut [0; 8])));
    Probe::pending(read.as_mut());
    assert_fails(fd.try_io::<()>(Interest::READABLE, |_| panic!("it was cleared")), WouldBlock);
    peer.write_all(b"cde")?;
    assert_eq!(read.await?, 3);
    Ok(())
}

#[tokio::test]
async fn every_future_is_woken_but_only_the_latest_poll_each_way() -> Result<()> {
    let (mut fd, mut peer) = pair()?;
    let sent = fill(|buf| fd.get_ref().write(buf));
    let early = [
        Probe::left_by(|cx| fd.poll_read_ready_mut(cx).map(drop)),
        Probe::left_by(|cx| fd.poll_write_ready_mut(cx).map(drop)),
    ];
    let mut futures =
        [BOTH, Interest::READABLE, Interest::WRITABLE].map(|it| Box::pin(fd.ready(it)));
    let waiting = futures.each_mut().map(|future| Probe::pending(future.as_mut()));
    let late =
        [Probe::left_by(|cx| fd.poll_read_ready(cx)), Probe::left_by(|cx| fd.poll_write_ready(cx))];
    peer.write_all(b"a").and(peer.read_exact(&mut vec![0; sent]))?;
    yield_now().await;
    assert!(waiting.iter().chain(&late).all(|probe| probe.is_woken()));
    assert!(!early.iter().any(|probe| probe.is_woken()));
    Ok(())
}

#[tokio::test]
#[expect(deprecated)]
async fn only_the_registered_interest_is_reported() -> Result<()> {
    let fd = AsyncFd::with_interest(pair()?.0.into_inner(), Interest::READABLE)?;
    assert!(fd.readable().await?.ready().is_read_closed());
    let (ours, _peer) = pair()?;
    let fd = AsyncFd::try_with_interest(ours.into_inner(), Interest::READABLE)?;
    yield_now().await;
    assert!(poll_once(fd.writable()).is_pending());

    let (client, server) = tcp_pair().await?;
    let fd = AsyncFd::with_interest(server.into_std()?, Interest::PRIORITY)?;
    // SAFETY: the call reads one byte.
    assert_eq!(
        unsafe { libc::send(client.as_raw_fd(), c"!".as_ptr().cast(), 1, libc::MSG_OOB) },
        1
    );
    assert_eq!(fd.ready(Interest::PRIORITY).await?.ready(), Ready::PRIORITY);
    client.set_zero_linger().map(|()| drop(client))?;
    assert_eq!(fd.ready(Interest::ERROR).await?.ready(), Ready::ERROR);
    Ok(())
}

#[tokio::test]
#[expect(deprecated)]
#[cfg(target_os = "linux")]
async fn a_refused_descriptor_is_given_back_with_the_cause() -> Result<()> {
    let (file, cause) = (tempfile::tempfile()?, std::io::Error::from_raw_os_error(libc::EPERM));
    let (number, error) = (file.as_raw_fd(), AsyncFd::try_new(file).unwrap_err());
    assert_eq!(format!("{error} {error:?}"), format!("{cause} {cause:?}"));
    assert_eq!(error.source().unwrap().to_string(), cause.to_string());
    let (file, error) = error.into_parts();
    assert_eq!((file.as_raw_fd(), error.kind()), (number, cause.kind()));
    assert_fails(AsyncFd::new(file), cause.kind());
    Ok(())
}

#[tokio::test]
#[expect(deprecated)]
async fn a_descriptor_is_registered_once_until_it_is_dropped_or_taken_out() -> Result<()> {
    let (fd, mut peer) = pair()?;
    assert_fails(AsyncFd::new(fd.as_fd()), AlreadyExists);
    let stream = fd.into_inner();
    for _ in 0..2 {
        AsyncFd::new(stream.as_fd())?.writable().await?.retain_ready();
    }
    drop(AsyncFd::new(stream)?);
    assert_eq!(peer.read(&mut [0])?, 0);
    Ok(())
}

#[test]
fn shutdown_wakes_a_waiter_and_survives_the_clearing_of_an_older_guard() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let (fd, _peer) = runtime.block_on(async { pair() })?;
    let (mut guard, mut waiting) = (runtime.block_on(fd.writable())?, pin!(fd.readable()));
    let probe = Probe::pending(waiting.as_mut());
    drop(runtime);
    guard.clear_ready();
    assert!(probe.is_woken());
    for result in [futures::executor::block_on(waiting), futures::executor::block_on(fd.writable())]
    {
        assert!(tokio::runtime::is_rt_shutdown_err(&result.unwrap_err()));
    }
    Ok(())
}
