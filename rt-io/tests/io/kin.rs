//! Each promise that is made of sockets, for every other kind of I/O too.

use std::io::{Result, Write};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures::future::{Either, join_all, select};
use rt_core::{is_rt_shutdown_err, spawn};
use rt_io::fs::{self, File};
use rt_io::io::unix::AsyncFd;
use rt_io::io::{AsyncReadExt, AsyncWriteExt, duplex, empty, sink, stdout};
use rt_io::net::unix::pipe::pipe;
use rt_io::net::*;
use rt_io::process::Command;
use rt_io::signal::unix::{SignalKind, signal};
use rt_time::{interval_at, sleep, timeout};

use crate::isolation::*;
use crate::probes::*;

fn async_fd() -> Result<AsyncFd<std::os::unix::net::UnixStream>> {
    let (ours, mut theirs) = std::os::unix::net::UnixStream::pair()?;
    theirs.write_all(b"a")?;
    // SAFETY: the stream owns its one descriptor, and is never replaced.
    Ok(unsafe { AsyncFd::register(ours) }?)
}

/// Repeats `operation`, which never has to wait, until a task that waits for each kind of timer ends.
async fn hog(mut operation: impl AsyncFnMut()) {
    const SOON: Duration = Duration::from_micros(200);
    let done = Arc::new(AtomicBool::new(false));
    let signal = done.clone();
    spawn(async move {
        sleep(SOON).await;
        timeout(SOON, std::future::pending::<()>()).await.unwrap_err();
        interval_at(rt_time::Instant::now() + SOON, SOON).tick().await;
        signal.store(true, SeqCst);
    });
    while !done.load(SeqCst) {
        operation().await;
    }

    // In its own task too: around the loop, and beside it as in a loop around `select!`.
    let endless = async {
        loop {
            operation().await;
        }
    };
    timeout(SOON, endless).await.unwrap_err();
    let mut timer = pin!(sleep(SOON));
    while let Either::Right(_) = select(&mut timer, pin!(operation())).await {}
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_that_is_always_ready_starves_a_task_or_a_timer() {
    let test = async {
        let ((mut tcp, _), (mut unix, _)) = (tcp_pair().await?, UnixStream::pair()?);
        hog(async || _ = tcp.read_u8().await).await;
        hog(async || _ = tcp.write_u8(0).await).await;
        hog(async || _ = unix.read_u8().await).await;
        hog(async || _ = unix.split().1.write_u8(0).await).await;

        let (udp, (datagram, _)) = (UdpSocket::bind(ANY_PORT).await?, UnixDatagram::pair()?);
        udp.connect(udp.local_addr()?).await?;
        hog(async || _ = udp.send(b"a").await).await;
        hog(async || _ = udp.peek_sender().await).await;
        hog(async || _ = datagram.send(b"a").await).await;

        // Once it is shut down, a listener fails every call at once.
        let listener = TcpListener::bind(ANY_PORT).await?;
        socket2::SockRef::from(&listener).shutdown(std::net::Shutdown::Both)?;
        hog(async || _ = listener.accept().await).await;

        let ((mut sender, _), (_, mut receiver), fd) = (pipe()?, pipe()?, async_fd()?);
        hog(async || _ = sender.write_u8(0).await).await;
        hog(async || _ = receiver.read_u8().await).await;
        hog(async || _ = fd.readable().await).await;

        let (mut near, _) = duplex(1);
        hog(async || _ = near.read_u8().await).await;
        hog(async || _ = near.write_u8(0).await).await;
        hog(async || _ = empty().read_u8().await).await;
        hog(async || _ = sink().write_u8(0).await).await;

        let (mut file, folder) = (File::from(tempfile::tempfile()?), tempfile::tempdir()?);
        let mut listing = fs::read_dir(folder.path()).await?;
        hog(async || _ = file.read(&mut []).await).await;
        hog(async || _ = file.write(&[]).await).await;
        hog(async || _ = file.flush().await).await;
        hog(async || _ = listing.next_entry().await).await;
        hog(async || _ = stdout().flush().await).await;

        let mut child = Command::new("true").spawn()?;
        child.wait().await?;
        hog(async || _ = child.wait().await).await;

        let mut hangup = signal(SignalKind::hangup())?;
        hog(async || {
            raise(libc::SIGHUP);
            hangup.recv().await;
        })
        .await;
        Result::Ok(())
    };
    alone(|| current_thread().block_on(test).unwrap());
}

type Wait<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

fn wait<'a, T>(future: impl Future<Output = Result<T>> + 'a) -> Wait<'a> {
    Box::pin(async { future.await.map(drop) })
}

#[test]
fn shutdown_fails_a_blocking_jobs_pending_and_new_waits_of_every_kind() {
    for runtime in both_flavours() {
        let (handle, (report, reports)) = (runtime.handle().clone(), mpsc::channel());
        let job = runtime.spawn_blocking(move || {
            handle.block_on(async {
                let folder = tempfile::tempdir()?;
                let (tcp, udp) =
                    (TcpListener::bind(ANY_PORT).await?, UdpSocket::bind(ANY_PORT).await?);
                let unix = UnixListener::bind(folder.path().join("socket"))?;
                let (mut stream, datagram, mut pipe) =
                    (UnixStream::pair()?, UnixDatagram::pair()?, pipe()?);
                let (fd, mut children) = (async_fd()?, [true; 2].map(lingering));
                let mut errors = Vec::new();
                for (round, (child, _)) in children.iter_mut().enumerate() {
                    let mut all = pin!(join_all([
                        wait(tcp.accept()),
                        wait(unix.accept()),
                        wait(udp.peek_sender()),
                        wait(datagram.0.readable()),
                        wait(stream.0.read_u8()),
                        wait(pipe.1.read_u8()),
                        wait(fd.ready(rt_io::io::Interest::ERROR)),
                        wait(child.wait()),
                    ]));
                    if round == 0 {
                        assert!(poll_once(&mut all).is_pending());
                        report.send(()).unwrap();
                    }
                    errors.extend(all.await.into_iter().map(Result::unwrap_err));
                }
                Result::Ok(errors)
            })
        });
        reports.recv().unwrap();
        drop(runtime);
        let errors = block_on(job).unwrap().unwrap();
        assert!(errors.iter().all(is_rt_shutdown_err), "{errors:?}");
    }
}

#[test]
fn the_last_handle_to_a_runtime_can_go_with_a_socket_or_a_child_in_one_of_its_tasks() {
    let (runtime, (report, reports)) = (Arc::new(workers(2)), mpsc::channel());
    let (go, gone) = futures::channel::oneshot::channel();
    let last = runtime.clone();
    runtime.spawn(async move {
        let (sockets, (mut child, _input)) = (tcp_pair().await.unwrap(), lingering(true));
        assert!(poll_once(child.wait()).is_pending());
        let pid = child.id().unwrap();
        gone.await.unwrap();
        drop((last, sockets, child));
        report.send(pid).unwrap();
    });
    drop(runtime);
    go.send(()).unwrap();
    let pid = reports.recv().unwrap();
    eventually(|| !exists(pid));
}
