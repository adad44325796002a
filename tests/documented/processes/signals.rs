//! Listening for signals.

use std::future::poll_fn;
use std::io::Result;
use std::pin::pin;
use std::time::Duration;

use tokio::signal::ctrl_c;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};

use crate::poll_once;

/// The handler has run when this returns.
fn raise(kind: SignalKind) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::raise(kind.into()) }, 0);
}

#[test]
fn each_kind_has_its_number() {
    const HANGUP: i32 = SignalKind::from_raw(libc::SIGHUP).as_raw_value();
    let table = [
        (SignalKind::alarm(), libc::SIGALRM),
        (SignalKind::child(), libc::SIGCHLD),
        (SignalKind::hangup(), HANGUP),
        (SignalKind::interrupt(), libc::SIGINT),
        (SignalKind::io(), libc::SIGIO),
        (SignalKind::pipe(), libc::SIGPIPE),
        (SignalKind::quit(), libc::SIGQUIT),
        (SignalKind::terminate(), libc::SIGTERM),
        (SignalKind::user_defined1(), libc::SIGUSR1),
        (SignalKind::user_defined2(), libc::SIGUSR2),
        (SignalKind::window_change(), libc::SIGWINCH),
    ];
    for (kind, number) in table {
        assert_eq!((kind, i32::from(kind)), (SignalKind::from(number), number));
    }
}

#[tokio::test]
async fn ctrl_c_listens_from_its_first_poll_and_its_handler_stays() -> Result<()> {
    let (mut first, mut later) = (pin!(ctrl_c()), pin!(ctrl_c()));
    assert!(poll_once(&mut first).is_pending());
    raise(SignalKind::interrupt());
    first.await?;
    assert!(poll_once(&mut later).is_pending());
    raise(SignalKind::interrupt());
    later.await?;
    raise(SignalKind::interrupt());
    Ok(())
}

#[tokio::test]
async fn every_listener_hears_and_arrivals_before_a_poll_count_as_one() -> Result<()> {
    let kind = SignalKind::user_defined1();
    let (mut listeners, mut other) = ([signal(kind)?, signal(kind)?], signal(SignalKind::quit())?);
    for _ in 0..3 {
        assert!(listeners.iter_mut().all(|listener| poll_once(listener.recv()).is_pending()));
        raise(kind);
        assert_eq!(listeners[0].recv().await, Some(()));
        raise(kind);
        assert_eq!(poll_fn(|cx| listeners[0].poll_recv(cx)).await, Some(()));
        assert_eq!(listeners[1].recv().await, Some(()));
    }
    assert!(poll_once(other.recv()).is_pending());
    Ok(())
}

#[tokio::test]
#[cfg_attr(rt_qemu, ignore = "QEMU cannot raise the last signals")]
async fn real_time_signals_can_be_heard_and_fatal_or_unknown_ones_cannot() -> Result<()> {
    #[cfg(target_os = "linux")]
    for kind in [libc::SIGRTMIN(), libc::SIGRTMAX()].map(SignalKind::from_raw) {
        let mut listener = signal(kind)?;
        raise(kind);
        assert_eq!(listener.recv().await, Some(()));
    }
    let refused =
        [libc::SIGKILL, libc::SIGSTOP, libc::SIGILL, libc::SIGFPE, libc::SIGSEGV, -1, 0, 1000];
    for number in refused.repeat(2) {
        assert!(signal(number.into()).is_err(), "{number}");
    }
    Ok(())
}

#[test]
fn a_listener_outlives_its_runtime_and_never_gives_none() -> Result<()> {
    let kind = SignalKind::user_defined2();
    let mut listener = tokio::runtime::Runtime::new()?.block_on(async { signal(kind) })?;
    assert!(poll_once(listener.recv()).is_pending());
    raise(kind);
    assert_eq!(tokio::runtime::Runtime::new()?.block_on(listener.recv()), Some(()));
    Ok(())
}

/// It has a process to itself: on Tokio, any runtime in the process may be the one to take a signal.
#[tokio::test(start_paused = true)]
#[ignore = "the next test runs it"]
async fn raises_under_a_paused_clock() -> Result<()> {
    let (start, mut listener) = (Instant::now(), signal(SignalKind::hangup())?);
    let task = tokio::spawn(async move { timeout(Duration::from_secs(9), listener.recv()).await });
    yield_now().await;
    raise(SignalKind::hangup());
    assert_eq!((task.await?, start.elapsed()), (Ok(Some(())), Duration::ZERO));
    Ok(())
}

#[test]
fn a_signal_that_was_raised_arrives_before_a_paused_clock_jumps() -> Result<()> {
    let mut copy = std::process::Command::new(std::env::current_exe()?);
    let output = copy.args(["--ignored", "raises_under_a_paused_clock"]).output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    Ok(())
}

#[test]
#[should_panic = "runtime"]
fn listening_outside_a_runtime_panics() {
    _ = signal(SignalKind::window_change());
}
