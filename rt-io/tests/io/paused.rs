//! Under a paused clock, what has already happened arrives before the clock jumps.

use std::io::{Result, Write};
use std::os::unix::net;
use std::time::Duration;

use rt_core::{Builder, spawn, yield_now};
use rt_io::io::AsyncReadExt;
use rt_io::net::{UnixDatagram, UnixStream};
use rt_io::signal::ctrl_c;
use rt_io::signal::unix::{SignalKind, signal};
use rt_time::{Instant, timeout};

use crate::isolation::*;
#[cfg(target_os = "linux")]
use crate::net::full_peers::listener;
use crate::probes::*;

const HOUR: Duration = Duration::from_secs(3600);

fn paused(test: impl Future<Output = Result<()>>) {
    let mut builder = Builder::new_current_thread();
    builder.start_paused(true).max_io_events_per_tick(4).build().unwrap().block_on(test).unwrap();
}

/// Has a task wait for `future`, then calls `cause`. The task must end with no time passing.
async fn arrives(future: impl Future<Output: Send> + Send + 'static, cause: impl FnOnce()) {
    let (start, task) = (Instant::now(), spawn(timeout(HOUR, future)));
    yield_now().await;
    cause();
    assert!(task.await.unwrap().is_ok() && start.elapsed().is_zero());
}

#[test]
fn a_signal_arrives() {
    alone(|| {
        paused(async {
            for _ in 0..200 {
                let mut hangup = signal(SignalKind::hangup())?;
                arrives(async move { hangup.recv().await }, || raise(libc::SIGHUP)).await;
                arrives(ctrl_c(), || raise(libc::SIGINT)).await;
            }
            // A listener does not stop the clock.
            assert!(timeout(HOUR, ctrl_c()).await.is_err());
            Ok(())
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(rt_qemu, ignore = "QEMU has no seccomp")]
fn the_end_of_a_child_arrives_by_pidfd_and_by_signal() {
    let test = async || {
        for _ in 0..10 {
            let (mut child, input) = lingering(false);
            let (pid, flags) = (child.id().unwrap(), libc::WEXITED | libc::WNOWAIT);
            let end = || {
                drop(input);
                // SAFETY: all zeros is a valid `siginfo_t`. With these flags the call reaps nothing.
                unsafe { libc::waitid(libc::P_PID, pid, &mut std::mem::zeroed(), flags) };
            };
            arrives(async move { child.wait().await.unwrap() }, end).await;
        }
        Ok(())
    };
    alone(|| {
        paused(test());
        refusing(&[libc::SYS_pidfd_open], libc::ENOSYS, || paused(test()));
    });
}

#[test]
fn bytes_arrive_from_behind_many_events_that_nobody_waits_for() {
    paused(async {
        let (ours, mut peer) = net::UnixStream::pair()?;
        let (mut ours, mut others) = (UnixStream::from_std(ours)?, Vec::new());
        // This takes the event of its registration, which would keep it first in line.
        yield_now().await;
        let write = || {
            others.extend((0..40).map(|_| UnixDatagram::pair().unwrap()));
            peer.write_all(b"a").unwrap();
        };
        arrives(async move { ours.read_u8().await.unwrap() }, write).await;
        Ok(())
    });
}

#[test]
#[cfg(all(target_os = "linux", not(rt_portable)))]
fn room_in_a_backlog_arrives_and_a_connect_with_none_times_out() {
    paused(async {
        let (_folder, path, listener) = listener(0)?;
        let (_first, listener) = (UnixStream::connect(&path).await?, listener.into_std()?);
        for _ in 0..10 {
            let path = path.clone();
            let connect = async { UnixStream::connect(path).await.unwrap() };
            arrives(connect, || drop(listener.accept())).await;
        }
        assert!(timeout(HOUR, UnixStream::connect(&path)).await.is_err());
        Ok(())
    });
}
